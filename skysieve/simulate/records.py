"""The parts of a ZTF packet, with typical values in every field that the caller does not set.

Keyword arguments are ZTF's own field names. Each `mjd` is at mid-exposure; the `jd` written is that of the start.
"""

import math
from typing import Any

from skysieve.base.units import JD_AT_MJD_0, MAG_PER_E_FOLD, SECONDS_PER_DAY
from skysieve.simulate.layout import Record

NONE = -999
EXPOSURE_S = 30.0
ZERO_POINT_MAG = 26.3
LIMIT_MAG = 20.5
_MJD_OF_NIGHT_0 = 57_754

_IMAGE: Record = dict(
    fid=2, diffmaglim=LIMIT_MAG, programpi="simulated", programid=1, rcid=27, field=505, rfid=505120227,
    magzpsci=ZERO_POINT_MAG, magzpsciunc=7e-6, magzpscirms=0.035, clrcoeff=0.09, clrcounc=1e-5, exptime=EXPOSURE_S,
    rbversion="t17_f5_c3",
)  # fmt: skip
_NEAREST_IN_REFERENCE: Record = dict(distnr=14.0, magnr=22.0, sigmagnr=0.2, chinr=0.8, sharpnr=0.0)
_SOURCE: Record = dict(
    isdiffpos="t", tblid=9, xpos=1500.0, ypos=1500.0, mindtoedge=1500.0, chipsf=1.3, sky=0.02, magdiff=0.02, fwhm=2.25,
    classtar=0.98, seeratio=1.1, aimage=0.77, bimage=0.72, aimagerat=0.34, bimagerat=0.32, elong=1.07, nneg=3, nbad=0,
    rb=0.9, sumrat=1.0, **_NEAREST_IN_REFERENCE,
)  # fmt: skip


def pan_starrs_match(rank: int, distance_arcsec: float, r_mag: float, star_score: float, colour_mag: float) -> Record:
    """Return the fields of the nearest (rank 1), second or third Pan-STARRS source, whose g - r is `colour_mag`."""
    return {
        f"objectidps{rank}": 120_000_000_000_000_000 + rank,
        f"distpsnr{rank}": distance_arcsec,
        f"sgscore{rank}": star_score,
        f"sgmag{rank}": r_mag + colour_mag if r_mag + colour_mag < 22.5 else NONE,
        f"srmag{rank}": r_mag,
        f"simag{rank}": r_mag - 0.45 * colour_mag,
        f"szmag{rank}": r_mag - 0.7 * colour_mag,
    }


_ALERT_ONLY: Record = dict(
    drb=0.999, drbversion="d6_m7", ssdistnr=NONE, ssmagnr=NONE, ssnamenr="null", tooflag=0, nmtchps=3, ncovhist=1400,
    neargaia=35.0, maggaia=19.0, neargaiabright=NONE, maggaiabright=NONE, jdstartref=2458200.8, jdendref=2458350.8,
    nframesref=15, nmatches=1400, zpclrcov=-8e-6, zpmed=ZERO_POINT_MAG, clrmed=0.69, clrrms=0.24,
    **pan_starrs_match(1, 14.0, 21.7, 0.5, 0.6), **pan_starrs_match(2, 19.0, 21.4, 0.5, 0.7),
    **pan_starrs_match(3, 25.0, 21.0, 0.5, 0.8),
)  # fmt: skip


def limit(mjd: float, mag: float = LIMIT_MAG, **fields: Any) -> Record:
    """Return a history entry for an exposure that showed nothing down to `mag`."""
    jd = JD_AT_MJD_0 + mjd - EXPOSURE_S / 2 / SECONDS_PER_DAY
    stamp = _time_stamp(jd)
    image_id = stamp * 10_000 + (_IMAGE | fields)["rcid"] * 100 + 15
    name = f"ztf_{image_id}_scimrefdiffimg.fits"
    return dict(_IMAGE, jd=jd, nid=stamp // 100_000, pid=image_id, pdiffimfilename=name, diffmaglim=mag) | fields


def detection(mjd: float, mag: float, **fields: Any) -> Record:
    """Return a history entry for a clean, positive detection. The packet gives it a position and an id by default."""
    entry = limit(mjd, **fields)
    signal_to_noise = 5 * 10 ** (0.4 * (entry["diffmaglim"] - mag))
    error_mag = math.hypot(MAG_PER_E_FOLD / signal_to_noise, 0.025)
    aperture_mag = mag + (_SOURCE | fields)["magdiff"]
    photometry = dict(
        magpsf=mag, sigmapsf=error_mag, magap=aperture_mag, sigmagap=1.3 * error_mag, magapbig=aperture_mag,
        sigmagapbig=1.6 * error_mag, magfromlim=entry["diffmaglim"] - aperture_mag, scorr=signal_to_noise,
        dsnrms=signal_to_noise, ssnrms=1.4 * signal_to_noise, dsdiff=-0.4 * signal_to_noise,
    )  # fmt: skip
    return _SOURCE | photometry | entry


def forced_point(mjd: float, flux_dn: float, err_dn: float, **fields: Any) -> Record:
    """Return a forced-photometry entry. A flux of 1 DN has the magnitude `magzpsci`, by default 26.3."""
    conditions = dict(sciinpseeing=2.1, scibckgnd=150.0, scisigpix=9.0, adpctdif1=0.06, adpctdif2=0.07, procstatus="0")
    flux = dict(forcediffimflux=flux_dn, forcediffimfluxunc=err_dn)
    return _NEAREST_IN_REFERENCE | conditions | flux | limit(mjd, **fields)


def located(entry: Record, object_id: str, ra_deg: float, dec_deg: float) -> Record:
    """Return a detection or forced point with the id and positions that it lacks."""
    # The time, then ten digits that differ between objects.
    alert_id = _time_stamp(entry["jd"]) * 10**10 + int.from_bytes(object_id.encode()) % 9_999_999_967
    nearest_dec_deg = dec_deg - math.copysign(max(entry["distnr"] or 0.0, 0.0) / 3600, dec_deg)
    return dict(candid=alert_id, ra=ra_deg, dec=dec_deg, ranr=ra_deg, decnr=nearest_dec_deg) | entry


def candidate(detected: Record, earlier_jds: list[float]) -> Record:
    """Return a detection as the subject of an alert, given when its object was detected before."""
    jd = detected["jd"]
    past = dict(ndethist=len(earlier_jds) + 1, jdstarthist=min([jd, *earlier_jds]), jdendhist=jd)
    return _ALERT_ONLY | past | detected


def _time_stamp(jd: float) -> int:
    """Return the nine digits that ZTF's ids begin with: four count nights and five divide the day."""
    return int((jd - JD_AT_MJD_0 - _MJD_OF_NIGHT_0) % 9_000 * 100_000)
