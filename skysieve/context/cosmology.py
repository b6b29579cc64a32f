"""Distances in a flat universe with H0 = 70 km/s/Mpc and a matter density of 0.3."""

import numpy as np

from skysieve.base.arrays import Floats
from skysieve.base.sky import ARCSEC_PER_RAD

LEAST_REDSHIFT = 0.002
"""Below this a galaxy's own motion rivals the expansion, and its redshift gives no distance."""

_HUBBLE_DISTANCE_MPC = 299_792.458 / 70
_MATTER = 0.3
_REDSHIFT = np.expm1(np.linspace(0, np.log(21), 4001))
_MIDDLE = (_REDSHIFT[1:] + _REDSHIFT[:-1]) / 2
_STEP_MPC = _HUBBLE_DISTANCE_MPC * np.diff(_REDSHIFT) / np.sqrt(_MATTER * (1 + _MIDDLE) ** 3 + 1 - _MATTER)
_COMOVING_MPC = np.append(0, np.cumsum(_STEP_MPC))


def kpc_per_arcsec(redshift: Floats) -> Floats:
    scale: Floats = 1e3 * _comoving_mpc(redshift) / (1 + redshift) / ARCSEC_PER_RAD
    return scale


def distance_modulus_mag(redshift: Floats) -> Floats:
    modulus: Floats = 25 + 5 * np.log10(_comoving_mpc(redshift) * (1 + redshift))
    return modulus


def _comoving_mpc(redshift: Floats) -> Floats:
    return np.where(redshift >= LEAST_REDSHIFT, np.interp(redshift, _REDSHIFT, _COMOVING_MPC, right=np.nan), np.nan)
