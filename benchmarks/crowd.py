"""Consensus on a million votes, against crowd-kit's Dawid-Skene for the same rounds."""

import time

import pandas as pd

from skysieve.review.crowd.consensus import aggregate
from skysieve.review.crowd.live import Crowd
from skysieve.review.crowd.swap import ROUNDS
from skysieve.review.crowd.votes import Votes
from tests.parts import DATA

COPIES = 100


def report(rig):
    from crowdkit.aggregation import DawidSkene  # slow to import

    real = pd.read_parquet(DATA / "crowd" / "votes.parquet").query("set == 'movies'")[["subject", "voter", "answer"]]
    copies = [real.assign(subject=real["subject"].astype(str) + f"-{copy}") for copy in range(COPIES)]
    table = pd.concat(copies, ignore_index=True).sample(frac=1, random_state=0, ignore_index=True)
    theirs = table.set_axis(["task", "worker", "label"], axis=1)

    def ours(rounds):
        return aggregate(Votes.of(table["subject"], table["voter"], table["answer"]), rounds=rounds).subjects()

    for rounds in 5, ROUNDS:
        ours_s = _least_cpu_s(ours, rounds)
        theirs_s = _least_cpu_s(DawidSkene(n_iter=rounds, tol=-float("inf")).fit_predict, theirs)
        print(f"{rounds} rounds: {ours_s:.2f} s, {ours_s / theirs_s:.2f} of crowd-kit's {theirs_s:.2f} s")
    crowd = Crowd.learn(Votes.of(table["subject"], table["voter"], table["answer"]))
    print(f"One subject, live: {1e3 * _least_cpu_s(crowd.weigh, table['voter'][:9], table['answer'][:9]):.1f} ms")


def _least_cpu_s(function, *arguments):
    times_s = []
    for _ in range(2):
        start_s = time.process_time()
        function(*arguments)
        times_s.append(time.process_time() - start_s)
    return min(times_s)
