"""Which galaxy a position belongs to, by the directional light radius (Sullivan et al. 2006; Gupta et al. 2016)."""

from collections.abc import Mapping

import numpy as np

from skysieve.base.arrays import Array, Bools, Columns, Floats
from skysieve.base.sky import SKY_ARCSEC2
from skysieve.context.cosmology import kpc_per_arcsec
from skysieve.context.sources import NO_SOURCE, Positions, Sources, picked
from skysieve.schemas.vocabulary import MISSING

HOST_RADII = 2.4
HOST_KPC = 50.0
"""A host is within both limits, which are Sherlock's (Smith et al. 2020), or the position is inside its light."""
SEARCH_RADII = 4.0
"""How far a runner-up may be."""
PACKET_GALAXY = "Pan-STARRS galaxy"
PACKET_MAX_CHANCE = 0.05


def match_hosts(galaxies: Sources, positions: Positions) -> Columns:
    pairs = galaxies.pairs(positions)
    major, minor, angle, larger, redshift, kind, ra_deg, dec_deg = (
        galaxies[name][pairs.source]
        for name in (
            "semi_major_arcsec", "semi_minor_arcsec", "pa_deg", "larger_galaxies", "redshift", "redshift_kind",
            "ra_deg", "dec_deg",
        )
    )  # fmt: skip
    sine, cosine = np.sin(np.radians(angle)), np.cos(np.radians(angle))
    along = pairs.east_arcsec * sine + pairs.north_arcsec * cosine
    across = pairs.east_arcsec * cosine - pairs.north_arcsec * sine
    radii, sep_arcsec = np.hypot(along / major, across / minor), np.hypot(along, across)
    # As in Bloom et al. 2002, with size in place of magnitude: would so large a galaxy be this close anyway?
    chance = _chance(np.maximum(radii, 1) * np.sqrt(major * minor), larger / SKY_ARCSEC2)
    sep_kpc = sep_arcsec * kpc_per_arcsec(redshift)
    host = pairs.best(radii, (radii <= 1) | ((radii <= HOST_RADII) & ~(sep_kpc > HOST_KPC)))
    runner_up = pairs.best(radii, (radii <= SEARCH_RADII) & (host[pairs.position] != np.arange(len(radii))))
    return {
        "host_name": galaxies.texts("name", pairs, host),
        "host_ra_deg": picked(ra_deg, host),
        "host_dec_deg": picked(dec_deg, host),
        "host_sep_arcsec": picked(sep_arcsec, host),
        "host_sep_radii": picked(radii, host),
        "host_sep_kpc": picked(sep_kpc, host),
        "host_p_chance": picked(chance, host),
        "host2_name": galaxies.texts("name", pairs, runner_up),
        "host2_sep_arcsec": picked(sep_arcsec, runner_up),
        "host2_sep_radii": picked(radii, runner_up),
        "redshift": picked(redshift, host),
        "redshift_kind": picked(kind, host, MISSING),
        "catalogued": host != NO_SOURCE,
    }


def adopt_packet_hosts(hosts: Columns, facts: Mapping[str, Array]) -> Bools:
    """Where no catalogue has a host, fill in the packet's nearest Pan-STARRS source if it is a likely one."""
    sep_arcsec = facts["ps1_sep_arcsec"]
    # The density of galaxies brighter than r, per square arcsecond (Bloom et al. 2002, after Hogg et al. 1997).
    density = 10 ** (0.334 * (facts["ps1_r_mag"] - 22.963) + 4.320) / (3600**2 * 0.334 * np.log(10))
    chance = _chance(np.maximum(sep_arcsec, 1), density)
    adopted: Bools = ~hosts["catalogued"] & (facts["ps1_star_score"] < 0.5) & (chance <= PACKET_MAX_CHANCE)
    hosts["host_name"][adopted] = PACKET_GALAXY
    hosts["host_sep_arcsec"][adopted], hosts["host_p_chance"][adopted] = sep_arcsec[adopted], chance[adopted]
    return adopted


def _chance(radius_arcsec: Floats, per_arcsec2: Floats) -> Floats:
    chance: Floats = -np.expm1(-np.pi * radius_arcsec**2 * per_arcsec2)
    return chance
