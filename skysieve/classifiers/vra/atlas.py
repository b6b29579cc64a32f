"""The real and galactic scorers for ATLAS, on day 1 and on later days (Stevance et al. 2025)."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from skysieve.base.arrays import Array, Columns
from skysieve.base.errors import SkysieveError
from skysieve.base.sky import galactic_deg
from skysieve.classifiers.model_file import Model, load_model
from skysieve.classifiers.predictors import log_odds
from skysieve.classifiers.vra.atlas_features import DAY1_FEATURES, LAST_TRAINED_DAY

DAY1_MODEL, DAYN_MODEL = "vra-day1", "vra-dayn"


def day1_inputs(features: Mapping[str, Array]) -> Columns:
    """Return the published features, and combinations of them that a thousand rows are too few to discover."""
    lon_deg, lat_deg = galactic_deg(features["ra"], features["dec"])
    scatter = np.log10(np.hypot(10 ** features["log10_std_ra_min5d"], 10 ** features["log10_std_dec_min5d"]))
    visits = np.maximum(features["DET_Nsince_min5d"] + features["NON_Nsince_min5d"], 1)
    return {name: features[name] for name in (*DAY1_FEATURES, "any_negative")} | {
        # In the published tables a change of sign swamps this, so the model has never seen its true value then.
        "magdet_std": np.where(features["any_negative"], np.nan, features["magdet_std"]),
        "abs_gal_lat_deg": np.abs(lat_deg),
        "towards_galactic_centre": np.cos(np.radians(lon_deg)) * np.cos(np.radians(lat_deg)),
        "abs_dec_deg": np.abs(features["dec"]),
        "log10_scatter_deg": scatter,
        "scatter_for_its_mag": scatter - 0.1 * features["DET_mag_median_min5d"],
        "detected_share": features["DET_Nsince_min5d"] / visits,
        "has_redshift": ~np.isnan(np.fmin(features["z"], features["photoz"])),
        "has_match": ~np.isnan(features["log10_sep_arcsec"]),
    }


def dayn_inputs(features: Mapping[str, Array], day1_scores: Mapping[str, Array]) -> Columns:
    """Return the day-1 scores, and what the later days add to them."""
    detected = ~np.isnan(features["DET_mag_median"])
    depth_mag = np.clip(features["NON_mag_median"] - features["max_mag"], 0, 2)
    return {
        "day1_real": log_odds(day1_scores["real"]),
        "day1_galactic": log_odds(day1_scores["galactic"]),
        "log_day": np.log(np.minimum(features["dayN"], LAST_TRAINED_DAY)),
        "detected_today": detected,
        "log_new_detections": np.log1p(np.maximum(features["DET_N_total"] - features["DET_Nsince_min5d"], 0)),
        "missed_by_mag": np.where(detected, 0, np.nan_to_num(depth_mag)),
        "faded_mag": np.nan_to_num(np.minimum(features["DET_mag_median"] - features["max_mag"], 2)),
        "peaked_after_entry": features["max_mag_day"] > 0,
    }


@dataclass(frozen=True)
class AtlasScorer:
    day1: Model
    dayn: Model

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        day1, dayn = load_model(DAY1_MODEL, folder), load_model(DAYN_MODEL, folder)
        if dayn.card.builds_on != day1.version:
            raise SkysieveError(
                f"{dayn.version} builds on {dayn.card.builds_on}, not {day1.version}. Train them together."
            )
        return cls(day1, dayn)

    def score(self, features: Mapping[str, Array]) -> Columns:
        """Return `real` and `galactic`: from the day-N model for rows that have a `dayN`, else from day 1."""
        first = self.day1.predict(day1_inputs(features))
        if "dayN" not in features:
            return first
        later = self.dayn.predict(dayn_inputs(features, first))
        return {name: np.where(np.isnan(features["dayN"]), first[name], later[name]) for name in first}
