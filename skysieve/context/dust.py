"""Milky Way reddening. Every map is held as in Schlegel et al. (1998): equal-area images of each hemisphere."""

from collections.abc import Mapping

import numpy as np

from skysieve.base.arrays import Array, Floats
from skysieve.schemas.vocabulary import Band

EXTINCTION_PER_EBV = {
    Band.U: 4.145,
    Band.G: 3.172,
    Band.R: 2.271,
    Band.I: 1.682,
    Band.Z: 1.322,
    Band.Y: 1.087,
    Band.C: (3.172 + 2.271) / 2,
    Band.O: (2.271 + 1.682) / 2,
}
"""For R_V = 3.1 and E(B-V) on the 1998 scale (Schlafly & Finkbeiner 2011, table 6).

The filters are Pan-STARRS's, to which ZTF is calibrated, and Rubin's u. ATLAS's c spans g and r, and its o, r and i.
"""


def reddening_mag(dust: Mapping[str, Array], gal_lon_deg: Floats, gal_lat_deg: Floats) -> Floats:
    """Return E(B-V) from the first image that covers each position. The images are in order of sharpness."""
    ebv_mag = np.full(len(gal_lon_deg), np.nan)
    lon_rad, sin_lat = np.radians(gal_lon_deg), np.sin(np.radians(gal_lat_deg))
    radius = np.sqrt(1 - np.abs(sin_lat))
    towards_centre, sideways = radius * np.cos(lon_rad), radius * np.sin(lon_rad)
    for number, (pole, scale, centre_x, centre_y) in enumerate(dust["geometry"].tolist()):
        image = dust[f"image_{number}"]
        x, y = centre_x + scale * towards_centre, centre_y - pole * scale * sideways
        height, width = image.shape
        inside = (np.abs(x - (width - 1) / 2) <= width / 2) & (np.abs(y - (height - 1) / 2) <= height / 2)
        rows = np.flatnonzero(inside & (pole * sin_lat >= 0) & np.isnan(ebv_mag))
        if len(rows):
            ebv_mag[rows] = _bilinear(image, x[rows], y[rows])
    return ebv_mag


def _bilinear(image: Floats, x: Floats, y: Floats) -> Floats:
    left = np.minimum(x.astype(np.int64), image.shape[1] - 2)
    low = np.minimum(y.astype(np.int64), image.shape[0] - 2)
    below = image[low, left] + (x - left) * (image[low, left + 1] - image[low, left])
    above = image[low + 1, left] + (x - left) * (image[low + 1, left + 1] - image[low + 1, left])
    return np.maximum(below + (y - low) * (above - below), 0)  # type: ignore[no-any-return]
