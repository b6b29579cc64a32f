"""One word for a position's surroundings, after Sherlock (Smith et al. 2020)."""

from collections.abc import Mapping

import numpy as np

from skysieve.base.arrays import Array, Ints
from skysieve.context.stars import FAST_MAS_YR
from skysieve.schemas.vocabulary import ContextClass, Match

ON_SOURCE_ARCSEC = 1.5
NEAR_SOURCE_ARCSEC = 3.0
STELLAR_SCORE = 0.8


def context_class(context: Mapping[str, Array], facts: Mapping[str, Array]) -> Ints:
    matched = {
        name: context[f"{name}_status"] == Match.MATCHED.value
        for name in ("asteroid", "cv", "agn", "variable", "star", "host")
    }
    nuclear = matched["host"] & (context["host_sep_arcsec"] <= ON_SOURCE_ARCSEC)
    # A compact nucleus passes for a star in Pan-STARRS, and for a bright one in Gaia.
    on_star = (facts["ps1_star_score"] >= STELLAR_SCORE) & ~nuclear
    # A badly subtracted star leaves its residual in its wings.
    on_star &= facts["ps1_sep_arcsec"] <= np.fmax(
        ON_SOURCE_ARCSEC, np.minimum(10 ** (3.5 - 0.2 * facts["ps1_r_mag"]), 4)
    )
    rules = {
        ContextClass.SSO: matched["asteroid"],
        ContextClass.CV: matched["cv"],
        ContextClass.AGN: matched["agn"],
        ContextClass.VS: matched["variable"],
        ContextClass.HPM: context["star_pm_mas_yr"] >= FAST_MAS_YR,
        ContextClass.STAR: on_star,
        ContextClass.NT: nuclear,
        ContextClass.BS: matched["star"],
        ContextClass.SN: matched["host"],
        ContextClass.UNCLEAR: (facts["ps1_sep_arcsec"] <= NEAR_SOURCE_ARCSEC)
        | (context["radio_status"] == Match.MATCHED.value),
        ContextClass.ORPHAN: context["host_status"] == Match.NOTHING_THERE.value,
    }
    return np.select(list(rules.values()), [int(word) for word in rules], ContextClass.UNKNOWN.value).astype(np.int8)
