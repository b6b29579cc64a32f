"""The network's inputs, each as the number of a state, or `MISSING`."""

from collections.abc import Mapping

import numpy as np

from skysieve.base.arrays import Array, Columns, Ints
from skysieve.schemas.vocabulary import MISSING, Match

YOUNG_DAYS = 7.0
_COLOUR_MAG = (-0.3, -0.15, 0.0, 0.15, 0.3, 0.6)
EDGES = {
    "early_g_r": _COLOUR_MAG,
    "later_g_r": _COLOUR_MAG,
    "r_i": _COLOUR_MAG,
    "i_z": _COLOUR_MAG,
    "latitude_deg": (15, 22, 30, 40, 55),
    "ebv": (0.025, 0.05, 0.1, 0.2),
    "host": (0.5, 1.5, 2.5),  # none, its core, within its light, its outskirts
    "second_galaxy": (0.5,),
    "radio": (0.5,),
    "source_here": (0.5, 1.5),  # none, a galaxy, a star
    "amplitude_mag": (0.4, 0.7, 1.0, 1.4, 2.0, 3.0),
    # The rest depend on the survey's depth and cadence.
    "discovery_mag": (14.5, 16, 17.25, 18.25, 19.25, 20.25),
    "discovery_spread_mag": (0.05, 0.12, 0.25, 0.5, 0.9),
    "earlier_share": (0.03, 0.15, 0.4, 0.7, 0.93),
    "earlier_scatter_mag": (0.12, 0.2, 0.3, 0.45, 0.7),
    "earlier_peak_mag": (-0.3, 0.1, 0.4, 0.8, 1.5),
    "earlier_von_neumann": (0.5, 0.9, 1.3, 1.7),
}
SURVEY_BOUND = tuple(EDGES)[tuple(EDGES).index("discovery_mag") :]


def network_inputs(evidence: Mapping[str, Array], features: Mapping[str, Array], portable: bool) -> Columns:
    """Return the values to be binned, NaN where unknown. A colour at peak says little of a first night's, hence two."""
    young, colour_mag = evidence["age_days"] <= YOUNG_DAYS, evidence["colour_g_r_mag"]
    radii, searched = evidence["host_sep_radii"], evidence["host_status"] == Match.NOTHING_THERE.value
    where_in_host = np.where(evidence["host_sep_arcsec"] <= 2, 1, np.where(radii <= 1, 2, 3))
    host = np.where(np.isfinite(radii), where_in_host, np.where(searched, 0, np.nan))
    values = {
        "early_g_r": np.where(young, colour_mag, np.nan),
        "later_g_r": np.where(young, np.nan, colour_mag),
        "r_i": evidence["colour_r_i_mag"],
        "i_z": evidence["colour_i_z_mag"],
        "latitude_deg": np.abs(evidence["gal_lat_deg"]),
        "ebv": evidence["ebv_sfd"],
        "host": host,
        "second_galaxy": np.where(np.isnan(host), np.nan, np.isfinite(evidence["host2_sep_radii"])),
        "radio": np.array([np.nan, 0, 1])[evidence["radio_status"]],
        "source_here": np.where(evidence["source_star_score"] < 0, 0, 1 + np.round(evidence["source_star_score"])),
        "amplitude_mag": features["amplitude"],
    }
    bound = (
        "discovery_mag",
        "discovery_spread",
        "before_detected_share",
        "before_std",
        "before_brightest",
        "before_von_neumann",
    )
    unknown = np.full(len(young), np.nan)
    return values | {
        node: unknown if portable else features[name] for node, name in zip(SURVEY_BOUND, bound, strict=True)
    }


def states_of(values: Mapping[str, Array]) -> Ints:
    """Return the states by row and node."""
    columns = [
        np.where(np.isnan(values[node]), MISSING, np.searchsorted(edges, values[node])) for node, edges in EDGES.items()
    ]
    return np.column_stack(columns)
