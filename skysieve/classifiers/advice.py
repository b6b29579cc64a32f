"""Which observation would say most about an object's class: the one with the largest expected information gain."""

import numpy as np

from skysieve.base.arrays import Columns, Floats
from skysieve.classifiers.bayes.inputs import EDGES, YOUNG_DAYS
from skysieve.classifiers.bayes.network import Network
from skysieve.classifiers.cases import Cases
from skysieve.classifiers.dmdt.densities import Densities
from skysieve.classifiers.dmdt.pairs import AFTER, DECLINE
from skysieve.classifiers.predictors import linear
from skysieve.schemas.vocabulary import MISSING, Advice, TransientClass

SETTLED = 0.8
"""With a class this likely, there is no advice."""
DELAY_DAYS = {
    Advice.POINT_IN_1_DAY: 1,
    Advice.POINT_IN_3_DAYS: 3,
    Advice.POINT_IN_10_DAYS: 10,
    Advice.POINT_IN_30_DAYS: 30,
}


def advise(cases: Cases, probabilities: Floats, network: Network, densities: Densities) -> Columns:
    rows = np.flatnonzero(probabilities.max(axis=1) < SETTLED)
    advice, gain_bits = np.full(len(cases), MISSING, np.int8), np.full(len(cases), np.nan)
    if len(rows):
        chances, states, age_days = probabilities[rows], cases.states[rows], cases.curve["age_days"][rows]
        gains = np.zeros((len(rows), len(Advice)))
        young = age_days <= YOUNG_DAYS
        for option, name, fits in (
            (Advice.COLOUR, "early_g_r", young),
            (Advice.COLOUR, "later_g_r", ~young),
            (Advice.RADIO, "radio", True),
        ):
            node = list(EDGES).index(name)
            if (unknown := (states[:, node] == MISSING) & fits).any():
                forecast = network.forecast(states[unknown], node)
                mixed = (forecast * chances[unknown, None]).sum(axis=2)
                gains[unknown, option] = _entropy_bits(mixed) - (chances[unknown] * _entropy_bits(forecast)).sum(axis=1)
        gains[:, list(DELAY_DAYS)] = epoch_gains_bits(chances, age_days, densities)
        advice[rows], gain_bits[rows] = gains.argmax(axis=1), gains.max(axis=1)
    return {"advice": advice, "advice_gain_bits": gain_bits}


def epoch_gains_bits(probabilities: Floats, age_days: Floats, densities: Densities) -> Floats:
    """Return, for each delay, what the change since the latest detection is expected to say. It may be a limit."""
    grid, gains = densities.grid, np.zeros((len(probabilities), len(DELAY_DAYS)))
    after_a_detection = np.r_[: grid.dm_bins, 2 * grid.dm_bins : 3 * grid.dm_bins]
    for stage, rows in ((DECLINE, ~(age_days > 0)), (AFTER, age_days > 0)):
        for column, delay_days in enumerate(DELAY_DAYS.values() if rows.any() else ()):
            forecast = np.exp(
                densities.log_densities[1, stage, grid.dt_bin[delay_days], after_a_detection, : len(TransientClass)]
            )
            forecast = (forecast / forecast.sum(axis=0)).astype(np.float64)
            mixed = linear(probabilities[rows], np.ascontiguousarray(forecast.T))
            gains[rows, column] = _entropy_bits(mixed) - (probabilities[rows] * _entropy_bits(forecast[None])).sum(
                axis=1
            )
    return gains


def _entropy_bits(chances: Floats) -> Floats:
    entropy: Floats = -(chances * np.log2(chances)).sum(axis=1)
    return entropy
