"""The volunteers' task on periodic candidates, after Citizen ASAS-SN. Their junk votes retrain the junk model."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product

import numpy as np
from markupsafe import Markup

from skysieve.base.arrays import Floats
from skysieve.broker.stars import labels
from skysieve.broker.stars.periods import VOTED_JUNK
from skysieve.broker.stars.stored import stored_star
from skysieve.review.app.charts import Plot, magnitude_plot
from skysieve.review.app.desk import Desk
from skysieve.review.app.objects import Key
from skysieve.review.app.rendering import part
from skysieve.review.app.tasks import UNSURE, Answer
from skysieve.schemas.stars import GROUND_CLASSES

ANSWERS = (
    Answer(
        "pulsating",
        "1",
        "Pulsating",
        "One clean wave in the fold at P, often rising faster than it falls. The fold at 2P shows the same wave twice.",
    ),
    Answer(
        "eclipsing",
        "2",
        "Eclipsing",
        "Dips that are narrower than the bright parts between them. Often there are two in a cycle, one deeper than "
        "the other. If they lie on top of each other at P, they come apart at 2P.",
    ),
    Answer(
        "rotational",
        "3",
        "Rotational",
        "A small, rounded wave that is thick or smeared, because the star's spots change over the months.",
    ),
    Answer(
        VOTED_JUNK,
        "4",
        "Junk",
        "No pattern in either fold: an even cloud, a few stray points, or points that are bunched in one part of it.",
    ),
    Answer(UNSURE, "5", "Unknown", "It does vary, but like none of these, or you cannot tell."),
)
_CLASSES_OF = {"pulsating": ("CEPH", "DSCT", "LPV", "RRAB", "RRc/RRd"), "eclipsing": ("ECL",), "rotational": ("ROT",)}
_PRACTICE = {
    f"practice/{(number * 37) % 101}": answer
    for number, (_, answer) in enumerate(product(range(10), [*_CLASSES_OF, VOTED_JUNK]))
}
"""Drawn stars, so that there are tests before any expert has labelled a real one."""
_MOST_WAITING, _MOST_GOLD, _MOST_DRAWN = 300, 500, 600


class Variables:
    name = "variables"
    title = "Variable stars"
    question = "What kind of variable star is this?"
    tutorial: Sequence[str] = (
        "Each dot is the star's brightness on one night. Brighter is higher.",
        "The computer has guessed a period, P. The first chart lays all the cycles on top of each other, so a star "
        "that repeats shows a clean shape.",
        "The second does the same at twice the period, and the third shows the dots in order of time.",
        "Press an answer, or its number. Some stars are tests, and you are told the right answer at once.",
        "Junk is a useful answer: the computer learns from it what not to show you.",
    )
    answers: Sequence[Answer] = ANSWERS
    junk = VOTED_JUNK

    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def waiting(self) -> list[str]:
        return [Key(*each).subject for each in labels.waiting(self._desk.store, _MOST_WAITING)]

    def still_open(self, subjects: Sequence[str]) -> list[str]:
        keys, store = list(map(Key.of, subjects)), self._desk.store
        names = {survey: [key.object_id for key in keys if key.survey == survey] for survey, _ in dict(keys).items()}
        unlabelled = {survey: labels.unlabelled(store, survey, each) for survey, each in names.items()}
        return [key.subject for key in keys if key.object_id in unlabelled[key.survey]]

    def gold(self) -> Mapping[str, str]:
        real = labels.by_experts(self._desk.store, _MOST_GOLD)
        return _PRACTICE | {Key(survey, object_id).subject: label for survey, object_id, label in real}

    def machine(self, subject: str) -> list[float] | None:
        found = labels.candidate(self._desk.store, *Key.of(subject))
        if not (found and found.chances):
            return None
        chance = dict(zip(GROUND_CLASSES, found.chances, strict=True))
        return [(1 - found.p_junk) * sum(map(chance.__getitem__, each)) for each in _CLASSES_OF.values()] + [
            found.p_junk
        ]

    def show(self, subject: str) -> Markup:
        if subject in _PRACTICE:
            return _practice(_PRACTICE[subject], int(Key.of(subject).object_id))
        key, store = Key.of(subject), self._desk.store
        with store.transaction(writing=False):
            found, objects = labels.candidate(store, *key), store.load_objects(key.survey, np.array([key[1]], object))
            star = stored_star(store, int(objects.memory["latest_id"][0]), objects.curves)
        if not (found and star):
            return part("folds", {})
        return _panels(star.curve.time_days, star.curve.mag, found.period_days)

    def example(self, answer: str) -> Markup | None:
        return None if answer == UNSURE else _practice(answer, seed=101)

    def needs_expert(self, subject: str, answer: str) -> bool:
        return False

    def settle(self, subject: str, answer: str, expert: str | None) -> None:
        labels.give(self._desk.writer, self._desk.settings, *Key.of(subject), answer, expert)


def _panels(time_days: Floats, mag: Floats, period_days: float) -> Markup:
    shown = np.linspace(0, len(mag) - 1, min(len(mag), _MOST_DRAWN)).astype(int)
    time_days, mag = time_days[shown], mag[shown]
    from_faint_days = time_days - time_days[np.argsort(mag)[-2]]

    def plot(across: Floats, label: str) -> Plot:
        return magnitude_plot(across.tolist(), mag.tolist(), [0] * len(mag), [("all", "dot")] * len(mag), label, 0.1)

    return part(
        "folds",
        {
            f"Folded at P = {period_days:.5g} days": plot((from_faint_days / period_days + 0.25) % 1, "phase"),
            "Folded at 2P": plot((from_faint_days / period_days / 2 + 0.125) % 1, "phase"),
            "In order of time": plot(time_days - time_days[0], "days"),
        },
    )


@cache
def _practice(answer: str, seed: int) -> Markup:
    return _panels(*_drawn(answer, seed))


def _drawn(answer: str, seed: int) -> tuple[Floats, Floats, float]:
    """Return times, magnitudes and a period."""
    random = np.random.default_rng(seed)
    time_days = np.sort(random.uniform(0, random.uniform(200, 900), random.integers(100, 220)))
    period_days = random.uniform(2, 15) if answer == "rotational" else random.uniform(0.4, 0.9)
    phase, size_mag = time_days / period_days % 1, random.uniform(0.4, 0.9)
    dips = np.exp(-0.5 * ((phase[:, None] - [0.25, 0.75]) / random.uniform(0.025, 0.05)) ** 2)
    shape = {
        "pulsating": np.interp(phase, [0, 0.15, 0.45, 0.75, random.uniform(0.78, 0.88), 1], [0, 0.4, 0.85, 1, 0.95, 0]),
        "eclipsing": dips @ [1, random.uniform(0.3, 0.8)],
        "rotational": 0.12
        * (1 + 0.5 * np.sin(time_days / 70))
        * np.sin(2 * np.pi * phase + 0.6 * np.sin(time_days / 90)),
        VOTED_JUNK: 0.15 * random.standard_t(5, len(phase)),
    }[answer]
    return time_days, random.uniform(15, 18) + size_mag * (shape + random.normal(0, 0.025, len(phase))), period_days
