import pytest

from skysieve.simulate import detection, forced_point, limit, ztf_packet
from tests.offline import Bench


def summary(**packet):
    return Bench().feed(ztf_packet(**packet))[0]


def test_what_an_observer_asks_first():
    history = [
        limit(60990.3, 20.0),
        limit(60994.3, 20.4, fid=1),
        detection(60996.3, 19.5),
        limit(60997.3, 18.0),
        detection(60998.3, 19.0),
        detection(61000.26, 18.2, fid=1),
    ]
    found = summary(history=history, magpsf=18.5)
    expected = {
        "age_days": 4,
        "n_detections": 4,
        "n_nights": 3,
        "last_nondetection_mjd": 60994.3,
        "last_nondetection_limit_mag": 20.4,
        "rise_rate_mag_per_day": 0.25,
        "colour_g_r_mag": -0.3,
        "colour_mjd": 61000.26,
        "peak_mag": 18.2,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert (found["last_nondetection_band"], found["rise_rate_is_limit"]) == ("g", False)


def test_a_first_detection_rises_at_least_as_fast_as_its_last_deeper_limit_says():
    found = summary(history=[limit(60998.3, 20.5), limit(60999.3, 18.0)], magpsf=18.5)
    assert (found["rise_rate_mag_per_day"], found["rise_rate_is_limit"]) == (pytest.approx(1), True)


def test_what_is_unknown_is_null():
    found = summary(history=[detection(60990.3, 19.0, fid=1)])
    assert [found[name] for name in ("colour_g_r_mag", "rise_rate_mag_per_day", "last_nondetection_mjd")] == [None] * 3


def test_an_exposure_counts_once_and_a_significant_forced_flux_is_a_detection():
    forced = [forced_point(60996.3, 300, 50), forced_point(60998.3, 900, 50), forced_point(61000.3, 900, 50)]
    found = summary(history=[limit(60996.3), detection(60998.3, 19.0)], forced=forced)
    assert (found["n_detections"], found["age_days"], found["last_nondetection_mjd"]) == (3, pytest.approx(4), None)


def test_sixty_silent_days_start_a_new_episode():
    found = summary(history=[limit(60900.3), detection(60930.3, 17.0), limit(60935.3), detection(60999.3, 19.0)])
    assert (found["n_detections"], found["peak_mag"]) == (2, pytest.approx(18.5))
    assert found["last_nondetection_mjd"] == pytest.approx(60935.3, abs=1e-4)


@pytest.mark.parametrize(("dec", "scatter_arcsec"), [(0.0, 0.036), (89.999, 0.0)])
def test_the_mean_position_wraps_at_ra_zero(dec, scatter_arcsec):
    found = summary(history=[detection(60999.3, 19.0, ra=359.99999)], ra=0.00001, dec=dec)
    assert min(found["mean_ra_deg"], 360 - found["mean_ra_deg"]) < 1e-8
    assert (found["mean_dec_deg"], found["scatter_arcsec"]) == pytest.approx((dec, scatter_arcsec), abs=1e-5)
