"""The merge stage: joins each alert's points to its object's stored light curve.

A curve has one point for each exposure and band, and one more if that exposure has forced photometry. Which copy of
a point is kept depends on the copies alone, so a curve is the same in whatever order its alerts came.
"""

from typing import NamedTuple

import numpy as np

from skysieve.base.arrays import Floats, Ints, among_the_last, group_members, offsets_from
from skysieve.base.jit import inlined, lean_kernel
from skysieve.schemas.curves import LightCurves
from skysieve.schemas.vocabulary import PointKind

MAX_POINTS_PER_MESSAGE = 1000
"""Only the newest are scored and sent, which bounds the cost of an alert. The store keeps them all."""


class Merged(NamedTuple):
    by_alert: LightCurves
    """The object's curve as each alert saw it: none of it later than the alert."""
    apart: LightCurves
    """The whole curves of the objects whose last alert did not see all of theirs."""
    whole: Ints
    """Where each object's whole curve is, counting through `by_alert` and then `apart`."""


class _Pool(NamedTuple):
    offsets: Ints
    """Of each object's stored points, and then of each alert's."""
    slot: Ints
    """Tells apart the points of one exposure."""
    exposure_id: Ints
    mjd: Floats
    band: Ints
    kind: Ints
    flux_njy: Floats
    flux_err_njy: Floats
    limit_mag: Floats
    ra_deg: Floats
    dec_deg: Floats


def merge(stored: LightCurves, points: LightCurves, exposure_id: Ints, object_row: Ints) -> Merged:
    """Apply alerts in turn. Each has its `points`, the `exposure_id` of its own, and its object's row in `stored`."""
    curves = LightCurves.concat([stored, points])
    slot = curves.band * np.int8(2) + (curves.kind == PointKind.FORCED.value)
    most = stored.counts + np.bincount(object_row, points.counts, len(stored)).astype(np.int64)
    order, first_alert = np.argsort(object_row, kind="stable"), offsets_from(np.bincount(object_row))
    seen = np.empty(np.minimum(most[object_row], MAX_POINTS_PER_MESSAGE).sum(), np.int64)
    kept = np.empty(len(curves.mjd), np.int64)
    seen_offsets, kept_offsets = np.zeros(len(points) + 1, np.int64), np.zeros(len(stored) + 1, np.int64)
    _merge(
        _Pool(curves.offsets, slot, **curves.points),
        first_alert,
        order,
        exposure_id,
        np.empty((2, most.max(initial=0)), np.int64),
        (seen, seen_offsets, kept, kept_offsets),
    )
    offsets, members = group_members(seen_offsets, np.argsort(order))
    last_turn = first_alert[1:] - 1
    whole, cut = order[last_turn], np.flatnonzero(np.diff(seen_offsets)[last_turn] < np.diff(kept_offsets))
    whole[cut] = len(points) + np.arange(len(cut))
    cut_offsets, cut_members = group_members(kept_offsets, cut)
    return Merged(curves.gather(offsets, seen[members]), curves.gather(cut_offsets, kept[cut_members]), whole)


def unchanged(curves: LightCurves) -> Merged:
    """Return what to send and to store for objects that have a new decision but no new alert."""
    newest = curves.where(among_the_last(curves.offsets, MAX_POINTS_PER_MESSAGE))
    return Merged(newest, curves, len(curves) + np.arange(len(curves)))


@inlined
def _rank_of(value: float) -> float:
    return -np.inf if np.isnan(value) else np.float64(value)


@lean_kernel
def _merit(pool: _Pool, at: int) -> tuple[float, ...]:
    """Order copies by kind, then by the size of their flux. The rest only breaks ties."""
    flux_njy, error_njy, limit_mag = pool.flux_njy[at], pool.flux_err_njy[at], pool.limit_mag[at]
    kind_and_flux = np.float64(pool.kind[at]), _rank_of(abs(flux_njy)), _rank_of(flux_njy), _rank_of(error_njy)
    return (*kind_and_flux, _rank_of(limit_mag), pool.mjd[at], _rank_of(pool.ra_deg[at]), _rank_of(pool.dec_deg[at]))


@inlined
def _precedes(pool: _Pool, one: int, other: int) -> bool:
    if pool.exposure_id[one] != pool.exposure_id[other]:
        return pool.exposure_id[one] < pool.exposure_id[other]  # type: ignore[no-any-return]
    return pool.slot[one] < pool.slot[other]  # type: ignore[no-any-return]


@lean_kernel
def _merge_run(pool: _Pool, curve: Ints, count: int, start: int, stop: int, merged: Ints) -> int:
    """Merge the sorted points `start:stop` with the first `count` of `curve`, and return how many that makes."""
    old = size = 0
    for new in range(start, stop):
        while old < count and _precedes(pool, curve[old], new):
            merged[size] = curve[old]
            old, size = old + 1, size + 1
        merged[size] = new
        if old < count and not _precedes(pool, new, curve[old]):
            if _merit(pool, curve[old]) >= _merit(pool, new):
                merged[size] = curve[old]
            old += 1
        size += 1
    for rest in range(old, count):
        merged[size + rest - old] = curve[rest]
    return size + count - old


@lean_kernel
def _merge(
    pool: _Pool, first_alert: Ints, order: Ints, exposure_id: Ints, scratch: Ints, out: tuple[Ints, Ints, Ints, Ints]
) -> None:
    seen, seen_offsets, kept, kept_offsets = out
    curve, spare, objects = scratch[0], scratch[1], len(first_alert) - 1
    for row in range(objects):
        count = pool.offsets[row + 1] - pool.offsets[row]
        for at in range(count):
            curve[at] = pool.offsets[row] + at
        for turn in range(first_alert[row], first_alert[row + 1]):
            start, end = pool.offsets[objects + order[turn]], pool.offsets[objects + order[turn] + 1]
            for stop in range(start + 1, end + 1):  # a packet's points come as a few sorted runs
                if stop == end or not _precedes(pool, stop - 1, stop):
                    count = _merge_run(pool, curve, count, start, stop, spare)
                    curve, spare, start = spare, curve, stop
            visible = count
            while visible and pool.exposure_id[curve[visible - 1]] > exposure_id[order[turn]]:
                visible -= 1
            size = min(visible, MAX_POINTS_PER_MESSAGE)
            for at in range(size):
                seen[seen_offsets[turn] + at] = curve[visible - size + at]
            seen_offsets[turn + 1] = seen_offsets[turn] + size
        for at in range(count):
            kept[kept_offsets[row] + at] = curve[at]
        kept_offsets[row + 1] = kept_offsets[row] + count
