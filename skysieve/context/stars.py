"""Stars that spoil a subtraction: bright ones by their glare, and fast ones by having moved since the reference."""

from collections.abc import Mapping

import numpy as np

from skysieve.base.arrays import Array, Columns, Floats
from skysieve.context.sources import Positions, Sources, picked

FAST_MAS_YR = 100.0
TRAIL_YEARS = 20.0
"""A reference image can be this much older than an alert, and a moving star leaves a residual where it was."""
LAST_YEAR = 2060.0
PACKET_STAR = "Gaia star"
_MJD_AT_2000 = 51_544.5


def glare_arcsec(mag: Floats) -> Floats:
    """Return how far a star's wings reach: 3" at magnitude 14, 20" at 10 and 200" at 5. The area follows the flux."""
    return np.fmin(np.fmax(10 ** (3.3 - 0.2 * mag), 2.0), 600.0)  # type: ignore[no-any-return]


def match_stars(stars: Sources, positions: Positions, mjd: Floats, facts: Mapping[str, Array]) -> Columns:
    pairs = stars.pairs(positions)
    mag, east_mas_yr, north_mas_yr, epoch_year = (
        stars[name][pairs.source] for name in ("mag", "pmra_mas_yr", "pmdec_mas_yr", "epoch_year")
    )
    years = np.nan_to_num(2000 + (mjd[pairs.position] - _MJD_AT_2000) / 365.25 - epoch_year)
    sep_arcsec = np.hypot(
        pairs.east_arcsec - np.nan_to_num(east_mas_yr) * years / 1000,
        pairs.north_arcsec - np.nan_to_num(north_mas_yr) * years / 1000,
    )
    speed_mas_yr = np.hypot(east_mas_yr, north_mas_yr)
    spoilt_arcsec = glare_arcsec(mag) + np.nan_to_num(speed_mas_yr) * TRAIL_YEARS / 1000
    star = pairs.best(sep_arcsec / spoilt_arcsec, sep_arcsec <= spoilt_arcsec)
    found = {
        "star_name": stars.texts("name", pairs, star),
        "star_sep_arcsec": picked(sep_arcsec, star),
        "star_mag": picked(mag, star),
        "star_pm_mas_yr": picked(speed_mas_yr, star),
    }
    in_packet = (star < 0) & (facts["gaia_bright_sep_arcsec"] <= glare_arcsec(facts["gaia_bright_mag"]))
    found["star_name"][in_packet] = PACKET_STAR
    found["star_sep_arcsec"][in_packet] = facts["gaia_bright_sep_arcsec"][in_packet]
    found["star_mag"][in_packet] = facts["gaia_bright_mag"][in_packet]
    return found
