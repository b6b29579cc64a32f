from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysieve.classifiers.cases import Cases
from skysieve.classifiers.dmdt.densities import LEAVES, Densities
from skysieve.classifiers.dmdt.pairs import STAGES, Tally
from skysieve.classifiers.model_file import load_model
from skysieve.classifiers.nights import MAX_NIGHTS, nights_of
from skysieve.schemas.curves import curves_from_mags

DENSITIES = load_model("dmdt").only(Densities)
# Magnitudes in sevenths never differ by just a bin's edge, unless by a whole number.
POINT = st.tuples(
    st.integers(-3000, 400),
    st.integers(1, 2),
    st.integers(0, 6).map(lambda step: 16 + step / 7),
    st.sampled_from([0.02, 0.15, 0.4]),
    st.booleans(),
)
CURVES = st.lists(POINT, max_size=25, unique_by=lambda point: (point[0], point[1])).map(sorted)


def nights(points, reference_mag=np.nan):
    day, band, mag, error_mag, is_limit = np.array(points, float).reshape(-1, 5).T
    curves = curves_from_mags(np.array([0, len(day)]), 58000.5 + day, band, mag, error_mag, is_limit > 0)
    return nights_of(curves, np.array([58000.5]), np.array([reference_mag]), 0.0)


def naive_tally(points):
    pairs, sums, bins = np.zeros(len(STAGES)), np.zeros((len(STAGES), len(LEAVES))), len(DENSITIES.dm_edges_mag) + 1
    for (day1, band1, mag1, error1, limit1), (day2, band2, mag2, error2, limit2) in combinations(points, 2):
        if band1 != band2:
            continue
        names = ["before" if day < 0 else "after" if day else "discovery" for day in (day1, day2)]
        stage = STAGES.index(" to ".join(dict.fromkeys(names)))
        outcome = (
            3 * bins
            if limit1 and limit2
            else (limit1 + 2 * limit2) * bins + np.digitize(mag2 - mag1, DENSITIES.dm_edges_mag)
        )
        level = np.abs(
            np.log(max(np.hypot(error1 * (not limit1), error2 * (not limit2)), 0.01) / np.array([0.08, 0.2, 0.4]))
        ).argmin()
        pairs[stage] += 1
        sums[stage] += DENSITIES.log_densities[level, stage, np.digitize(day2 - day1, DENSITIES.dt_edges_days), outcome]
    return pairs, sums


@given(CURVES)
def test_the_tally_is_that_of_every_pair_within_a_band(points):
    for ours, expected in zip(DENSITIES.tally(nights(points)), naive_tally(points), strict=True):
        np.testing.assert_allclose(ours[0], expected, rtol=1e-9)


@given(CURVES)
def test_adding_nights_one_by_one_equals_a_recomputation(points):
    tally = Tally.blank(1, len(LEAVES))
    for known in range(len(points)):
        tally.add(nights(points[: known + 1]), np.array([known]), DENSITIES.grid, DENSITIES.log_densities)
    np.testing.assert_equal(tuple(tally), tuple(DENSITIES.tally(nights(points))))
    chances = DENSITIES.probabilities(tally)
    assert chances.sum() == pytest.approx(1) if tally.pairs.any() else np.isnan(chances).all()


def test_5000_points_make_no_more_pairs_than_the_newest_nights_do():
    cases = Cases.of(nights([(day, 1, 18.0, 0.1, False) for day in range(-4999, 1)]), {}, portable=False)
    assert (DENSITIES.tally(cases.nights).pairs.sum(), cases.nights.day[-1]) == (MAX_NIGHTS * (MAX_NIGHTS - 1) / 2, 0)


def test_a_night_is_the_mean_of_its_detections_or_its_deepest_limit():
    found = nights(
        [(-1, 1, 19, 0, 1), (-0.9, 1, 20, 0, 1), (0, 1, 21, 0, 1), (0.1, 1, 17, 0.1, 0), (0.2, 1, 18, 0.1, 0)]
    )
    np.testing.assert_allclose(
        [found.day, found.mag, found.spread_mag, found.detected_share],
        [[-1, 0], [20, 17.5], [0, 1], [0, 2 / 3]],
        atol=1e-6,
    )


def test_the_reference_source_is_added_back_and_no_difference_measures_it():
    found = nights([(-1, 1, 20.5, 0, True), (0, 1, 18, 0.1, False)], reference_mag=18.0)
    np.testing.assert_allclose([found.mag, found.detected_share], [[18, 18 - 2.5 * np.log10(2)], [1, 1]], atol=1e-5)
