"""Conversions to the one set of units used past the adapters: nJy, AB magnitudes and MJD (UTC)."""

import math
from datetime import UTC, datetime

import numpy as np

from skysieve.base.arrays import Floats

AB_MAG_OF_1_NJY = 31.4
MAG_PER_E_FOLD = 2.5 / math.log(10)
JD_AT_MJD_0 = 2_400_000.5
MJD_AT_UNIX_0 = 40_587.0
LEAST_MJD = 50_000
"""Of a transient's photometry: in 1995. An earlier time has lost a digit, or is a spreadsheet's date."""
SECONDS_PER_DAY = 86_400.0


def flux_njy_from_mag(mag: Floats) -> Floats:
    return np.exp((AB_MAG_OF_1_NJY - mag) * (0.4 * np.log(10.0)))  # type: ignore[no-any-return]


def mag_from_flux_njy(flux_njy: Floats) -> Floats:
    """Return the magnitude of a flux of either sign. Zero flux has none."""
    size_njy = np.abs(flux_njy, dtype=np.float64)
    return AB_MAG_OF_1_NJY - 2.5 * np.log10(np.where(size_njy > 0, size_njy, np.nan))


def mjd_from_unix_s(unix_s: float) -> float:
    return MJD_AT_UNIX_0 + unix_s / SECONDS_PER_DAY


def utc_from_mjd(mjd: float) -> datetime:
    return datetime.fromtimestamp(round((mjd - MJD_AT_UNIX_0) * SECONDS_PER_DAY, 3), UTC)
