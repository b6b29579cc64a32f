"""Groups outliers that look alike, so that a person can name or dismiss a group at once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from skysieve.base.arrays import Array, Floats, Ints
from skysieve.base.errors import SkysieveError

FEATURES = (
    *("real", "galactic", "mag", "n_detections", "n_negative", "age_days", "rise_rate_mag_per_day", "colour_g_r_mag"),
    *("outburst_mag", "scatter_arcsec", "host_sep_radii", "ebv_sfd", "p_sn", "p_cv", "p_agn", "p_flare"),
)
"""Columns of a message that tell kinds of outlier apart."""
MAX_ROWS = 5000
_MISSING = -0.5
"""Ranks run from 0 to 1, and a missing value lies apart from them all."""
_LEAST_TRAIT = 0.2


class Group(NamedTuple):
    rows: Ints
    """The most typical first, so that the last ones show whether the group holds together."""
    traits: list[str]
    """What sets it apart from the other outliers, such as "high mag (20.3)"."""


def group(columns: Mapping[str, Array]) -> list[Group]:
    """Return groups, the largest first, by Ward's method on the ranks of the values, which no unit or tail can skew.

    There are about as many groups as members in each: too many cost a click, and too few a wrong verdict.
    """
    table = np.column_stack(list(columns.values())).astype(float)
    table[np.isinf(table)] = np.nan
    if len(table) > MAX_ROWS:
        raise SkysieveError(f"At most {MAX_ROWS:,} outliers can be grouped at once, not {len(table):,}.")
    if len(table) < 2:
        return [Group(np.arange(1), [])] * len(table)
    ranks = np.column_stack([_ranks(values) for values in table.T])
    labels = fcluster(linkage(ranks, "ward"), round(np.sqrt(len(table))), "maxclust")
    groups = [_described(list(columns), table, ranks, np.flatnonzero(labels == each)) for each in np.unique(labels)]
    return sorted(groups, key=lambda each: -len(each.rows))


def _ranks(values: Floats) -> Floats:
    """Return the share of the known values that lie below each, counting its equals as half."""
    known = np.sort(values[~np.isnan(values)])
    below, up_to = np.searchsorted(known, values, "left"), np.searchsorted(known, values, "right")
    return np.where(np.isnan(values), _MISSING, (below + up_to) / 2 / max(len(known), 1))


def _described(names: list[str], table: Floats, ranks: Floats, rows: Ints) -> Group:
    centre = ranks[rows].mean(axis=0)
    shift, traits = centre - ranks.mean(axis=0), []
    for column in np.argsort(-np.abs(shift), kind="stable")[:3]:
        known = rows[~np.isnan(table[rows, column])]
        if abs(shift[column]) < _LEAST_TRAIT:
            break
        if 2 * len(known) < len(rows):
            traits.append(f"no {names[column]}")
        else:
            lead = ranks[known, column].mean() - 0.5
            word = "high" if lead > 0.1 else "low" if lead < -0.1 else "has"
            traits.append(f"{word} {names[column]} ({np.median(table[known, column]):.3g})")
    return Group(rows[np.argsort(np.linalg.norm(ranks[rows] - centre, axis=1), kind="stable")], traits)
