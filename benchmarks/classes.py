"""The Bayesian network against pgmpy."""

import time

import numpy as np
from pgmpy.inference import VariableElimination

from benchmarks.pipeline import one_core
from skysieve.classifiers.bayes.inputs import EDGES
from skysieve.training.classes import network


def network_against_pgmpy():
    """Return rows a second for each, with a third of the inputs missing."""
    random = np.random.default_rng(0)
    states = random.integers([len(edges) + 1 for edges in EDGES.values()], size=(100_000, len(EDGES)))
    states[random.random(states.shape) < 1 / 3] = -1
    learned = network.learn(states[:5000], random.integers(6, size=5000), np.full(6, 1 / 6))
    ours, theirs = network.compiled(learned), VariableElimination(learned)
    ours.probabilities(states[:1])
    with one_core():
        start_s = time.perf_counter()
        ours.probabilities(states)
        middle_s = time.perf_counter()
        for row in states[:200].tolist():
            evidence = {node: state for node, state in zip(EDGES, row, strict=True) if state >= 0}
            theirs.query([network.CLASS], evidence, show_progress=False)
        return len(states) / (middle_s - start_s), 200 / (time.perf_counter() - middle_s)


def report(rig):
    ours, theirs = network_against_pgmpy()
    print(f"The network: {ours:,.0f} rows/s, {ours / theirs:,.0f}x pgmpy's {theirs:,.0f}/s")
