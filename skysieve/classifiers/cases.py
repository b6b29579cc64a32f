"""Objects as the class models are asked about them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skysieve.base.arrays import Array, Columns, Ints, take_rows
from skysieve.classifiers.bayes.inputs import network_inputs, states_of
from skysieve.classifiers.curve_features import curve_features
from skysieve.classifiers.nights import Nights, nights_of
from skysieve.schemas.curves import LightCurves
from skysieve.schemas.vocabulary import Match

NUMBERS = (
    "age_days", "colour_g_r_mag", "colour_r_i_mag", "colour_i_z_mag", "quiescent_mag", "source_star_score", "real",
    "galactic", "gal_lat_deg", "ebv_sfd", "host_sep_arcsec", "host_sep_radii", "host2_sep_radii", "redshift",
    "star_sep_arcsec", "star_pm_mas_yr",
)  # fmt: skip
"""`source_star_score` is that of the source at the position, and -1 if there is none."""
STATUSES = ("host_status", "radio_status")


@dataclass(frozen=True)
class Cases:
    nights: Nights
    evidence: Columns
    portable: bool
    """Whether to use only what carries over from one survey to another."""

    @classmethod
    def of(cls, nights: Nights, known: Mapping[str, Array], portable: bool) -> Self:
        """What `known` lacks is missing. Numbers are rounded as the store keeps them, so a second look agrees."""
        count = len(nights.offsets) - 1
        numbers = {name: known.get(name, np.full(count, np.nan)).astype(np.float32) for name in NUMBERS}
        statuses = {name: known.get(name, np.full(count, Match.NOT_LOOKED_UP.value)) for name in STATUSES}
        return cls(nights.newest(), numbers | statuses, portable)

    def __len__(self) -> int:
        return len(self.nights.offsets) - 1

    def take(self, rows: Ints) -> Self:
        return type(self)(self.nights.take(rows), take_rows(self.evidence, rows), self.portable)

    @cached_property
    def curve(self) -> Columns:
        return curve_features(self.nights, self.evidence["quiescent_mag"])

    @cached_property
    def inputs(self) -> Columns:
        return network_inputs(self.evidence, self.curve, self.portable)

    @cached_property
    def states(self) -> Ints:
        return states_of(self.inputs)

    @cached_property
    def features(self) -> Columns:
        """Of the light curve, and of the surroundings."""
        around = ("ebv_sfd", "host_sep_arcsec", "host_sep_radii", "redshift", "star_sep_arcsec", "star_pm_mas_yr")
        inputs = {name: self.inputs[name] for name in ("latitude_deg", "host", "radio")}
        return self.curve | inputs | {name: self.evidence[name] for name in around}

    @cached_property
    def everything(self) -> Columns:
        """What a user's own model may ask for."""
        return self.features | {name: self.evidence[name] for name in NUMBERS if name not in self.features}

    @classmethod
    def blank(cls) -> Self:
        return cls.of(nights_of(LightCurves.empty(0), np.empty(0), np.empty(0), 0.0), {}, portable=True)

    @classmethod
    def of_differences(cls, curves: LightCurves, evidence: Mapping[str, Array], noon_utc_days: float) -> Self:
        """Take curves of difference flux, with a summary of each."""
        quiescent_mag = evidence["quiescent_mag"].astype(np.float32).astype(np.float64)
        return cls.of(nights_of(curves, evidence["first_detection_mjd"], quiescent_mag, noon_utc_days), evidence, True)
