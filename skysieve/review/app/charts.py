"""Where the marks of each chart go. Templates write them as SVG, far more quickly than a plotting library."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skysieve.base.arrays import Floats
from skysieve.base.sky import galactic_deg
from skysieve.base.units import MAG_PER_E_FOLD
from skysieve.client.photometry import described, mag_of

_MOST_TICKS = 6


class Marks(NamedTuple):
    series: str
    shape: str
    """`dot`, `ring` or `limit`."""
    places: list[list[str]]
    """Of each: x, y, and the top and bottom of its error bar. They run from 0 to 100, rightwards and downwards."""


class Plot(NamedTuple):
    points: int
    marks: list[Marks]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    x_label: str


def magnitude_plot(
    x: Sequence[float],
    mag: Sequence[float],
    error_mag: Sequence[float],
    kinds: Sequence[tuple[str, str]],
    x_label: str,
    least_span_mag: float = 0.5,
) -> Plot:
    """Plot magnitudes, brighter upwards. `kinds` holds each point's series and shape."""
    (across, x_ticks, _), (down, y_ticks, per_mag) = _axis(x, least_span=1), _axis(mag, least_span_mag)
    errors = np.minimum(error_mag, 1) * per_mag
    tenths, at = np.unique(np.rint(10 * np.array([across, down, down - errors, down + errors])), return_inverse=True)
    # Spelling a number takes longer than all else, and a long curve has few that differ.
    places = np.array([f"{each / 10:zg}" for each in tenths.tolist()], object)[at.reshape(4, -1).T].tolist()
    by_kind = defaultdict(list)
    for kind, place in zip(kinds, places, strict=True):
        by_kind[kind].append(place)
    marks = sorted((Marks(*kind, each) for kind, each in by_kind.items()), key=lambda each: each.shape != "limit")
    return Plot(len(places), marks, x_ticks, y_ticks, x_label)


def light_curve_plot(points: Sequence[Mapping[str, Any]], alert_mjd: float) -> Plot | None:
    """Detections are dots, or rings if their flux is negative. A forced point of low significance is a limit."""
    rows = []
    for point in map(described, points):
        days = point.mjd - alert_mjd
        if point.detected and point.flux_njy:
            relative_error = (point.flux_err_njy or 0) / abs(point.flux_njy)
            shape = "dot" if point.flux_njy > 0 else "ring"
            rows.append((days, mag_of(point.flux_njy), MAG_PER_E_FOLD * relative_error, (point.band, shape)))
        elif point.limit_mag:
            rows.append((days, point.limit_mag, 0, (point.band, "limit")))
    if not rows:
        return None
    x, mag, error_mag, kinds = zip(*rows, strict=True)
    return magnitude_plot(x, mag, error_mag, kinds, "days from this alert")


def _axis(values: Sequence[float], least_span: float) -> tuple[Floats, list[tuple[float, str]], float]:
    """Return the values' places, the ticks, and the length of one unit."""
    middle, span = (max(values) + min(values)) / 2, 1.14 * max(max(values) - min(values), least_span)
    low, decade = middle - span / 2, 10.0 ** math.floor(math.log10(span / _MOST_TICKS))
    step = next(each * decade for each in (1, 2, 5, 10) if span / (each * decade) <= _MOST_TICKS)
    ticks = [step * number for number in range(math.ceil(low / step), math.floor((low + span) / step) + 1)]
    places = 100 * (np.array(values) - low) / span
    return places, [(round(100 * (tick - low) / span, 1), f"{tick:g}") for tick in ticks], 100 / span


def sky_path(ra_deg: Floats, dec_deg: Floats, joined: bool = False) -> str:
    """Return an SVG path of dots, or a line, in Hammer's equal-area projection: 720 by 360, with 12h in the middle."""
    half_rad, dec_rad = np.radians(180 - ra_deg) / 2, np.radians(dec_deg)
    scale = 1 / np.sqrt(1 + np.cos(dec_rad) * np.cos(half_rad))
    x, y = 360 * (1 + scale * np.cos(dec_rad) * np.sin(half_rad)), 180 * (1 - scale * np.sin(dec_rad))
    places = [f"{across:.1f} {down:.1f}" for across, down in zip(x.tolist(), y.tolist(), strict=True)]
    return "M" + "L".join(places) if joined else "".join(f"M{place}h0" for place in places)


def sky_lines() -> dict[str, str]:
    """Return the paths of the graticule and of the Galactic plane."""
    ra_deg, dec_deg = np.linspace(0, 360, 37), np.linspace(-90, 90, 37)
    meridians = [sky_path(np.full(37, each), dec_deg, joined=True) for each in range(60, 360, 60)]
    parallels = [sky_path(ra_deg, np.full(37, each), joined=True) for each in range(-60, 90, 30)]
    # Each meridian crosses the plane once, where the sine of the latitude, a cos(dec) + b sin(dec), is zero.
    along_deg = np.linspace(0, 360, 181)
    a, b = (np.sin(np.radians(galactic_deg(along_deg, np.full(181, each))[1])) for each in (0.0, 90.0))
    plane = sky_path(along_deg, np.degrees(np.arctan(-a / b)), joined=True)
    return {"grid": "".join(meridians + parallels), "plane": plane}
