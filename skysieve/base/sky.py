"""Geometry on the sphere. Nothing here needs a special case at RA = 0 or at the poles."""

import numpy as np

from skysieve.base.arrays import Floats, Ints

ARCSEC_PER_RAD = 3600 * 180 / np.pi
SKY_ARCSEC2 = 4 * np.pi * ARCSEC_PER_RAD**2
_LIGHT_DAYS_PER_AU = 0.00577552

# The rotation from ICRS to Galactic axes (Perryman et al. 1997, section 1.5.3).
_GALACTIC_AXES = np.array(
    [
        [-0.0548755604, -0.8734370902, -0.4838350155],
        [+0.4941094279, -0.4448296300, +0.7469822445],
        [-0.8676661490, -0.1980763734, +0.4559837762],
    ]
)


def unit_vectors(ra_deg: Floats, dec_deg: Floats) -> Floats:
    """Return directions, with shape (n, 3)."""
    ra_rad, dec_rad = np.radians(ra_deg), np.radians(dec_deg)
    return np.column_stack([np.cos(dec_rad) * np.cos(ra_rad), np.cos(dec_rad) * np.sin(ra_rad), np.sin(dec_rad)])


def galactic_deg(ra_deg: Floats, dec_deg: Floats) -> tuple[Floats, Floats]:
    """Return Galactic longitude and latitude."""
    # Not a matrix product, whose rounding depends on the number of rows.
    x, y, z = (unit_vectors(ra_deg, dec_deg)[:, None] * _GALACTIC_AXES).sum(axis=2).T
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def offset_arcsec(from_ra_deg: Floats, from_dec_deg: Floats, ra_deg: Floats, dec_deg: Floats) -> tuple[Floats, Floats]:
    """Return how far east and north the second positions are. The hypotenuse is the separation, at any distance."""
    ra_rad, from_rad, dec_rad = np.radians(ra_deg - from_ra_deg), np.radians(from_dec_deg), np.radians(dec_deg)
    outward, up, from_outward, from_up = np.cos(dec_rad), np.sin(dec_rad), np.cos(from_rad), np.sin(from_rad)
    towards, east = outward * np.cos(ra_rad), outward * np.sin(ra_rad)
    north, ahead = from_outward * up - from_up * towards, from_up * up + from_outward * towards
    across = np.maximum(np.hypot(east, north), 1e-300)
    scale = ARCSEC_PER_RAD * np.arctan2(across, ahead) / across
    return east * scale, north * scale


def shifted_deg(ra_deg: Floats, dec_deg: Floats, east_arcsec: Floats, north_arcsec: Floats) -> tuple[Floats, Floats]:
    """Return the positions that lie at these offsets: the inverse of `offset_arcsec`."""
    angle_rad, dec_rad = np.hypot(east_arcsec, north_arcsec) / ARCSEC_PER_RAD, np.radians(dec_deg)
    scale = np.sinc(angle_rad / np.pi) / ARCSEC_PER_RAD
    east, north, ahead = east_arcsec * scale, north_arcsec * scale, np.cos(angle_rad)
    towards, up = ahead * np.cos(dec_rad) - north * np.sin(dec_rad), ahead * np.sin(dec_rad) + north * np.cos(dec_rad)
    # Twice, since a tiny negative angle rounds to 360 the first time.
    shifted_ra_deg = (ra_deg + np.degrees(np.arctan2(east, towards))) % 360 % 360
    return shifted_ra_deg, np.degrees(np.arctan2(up, np.hypot(east, towards)))


def separation_arcsec(ra1_deg: Floats, dec1_deg: Floats, ra2_deg: Floats, dec2_deg: Floats) -> Floats:
    separation: Floats = np.hypot(*offset_arcsec(ra1_deg, dec1_deg, ra2_deg, dec2_deg))
    return separation


def sky_cells(ra_deg: Floats, dec_deg: Floats, side_deg: float = 10.0) -> Ints:
    """Number the cells of a grid of equal areas, which keeps neighbours on one side of a split of the data."""
    columns, rows = round(360 / side_deg), round(360 / np.pi / side_deg)
    row = np.minimum((np.sin(np.radians(dec_deg)) + 1) / 2 * rows, rows - 1).astype(np.int64)
    cells: Ints = row * columns + (ra_deg % 360 / 360 * columns).astype(np.int64)
    return cells


def light_time_days(ra_deg: float, dec_deg: float, mjd: Floats) -> Floats:
    """Return how much later a star's light reaches the Sun than the Earth, to a second."""
    days = mjd - 51_544.5
    anomaly_rad, tilt_rad = np.radians(357.528 + 0.9856003 * days), np.radians(23.439)
    sun_rad = np.radians(280.460 + 0.9856091 * days + 1.915 * np.sin(anomaly_rad) + 0.020 * np.sin(2 * anomaly_rad))
    x, y, z = unit_vectors(np.array([ra_deg]), np.array([dec_deg]))[0]
    towards_sun = x * np.cos(sun_rad) + (y * np.cos(tilt_rad) + z * np.sin(tilt_rad)) * np.sin(sun_rad)
    later_days: Floats = -_LIGHT_DAYS_PER_AU * (1.00014 - 0.01671 * np.cos(anomaly_rad)) * towards_sun
    return later_days
