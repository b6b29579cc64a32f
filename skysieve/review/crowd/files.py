"""Consensus from files to tables. Each separate question in a file is answered by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skysieve.base.arrays import Columns
from skysieve.base.errors import SkysieveError
from skysieve.base.tables import find_column, identifiers, needed_column, numbers, read_table, times_mjd
from skysieve.review.crowd import outliers, reading
from skysieve.review.crowd.boxes import CORNERS, agree
from skysieve.review.crowd.consensus import aggregate
from skysieve.review.crowd.rules import Rule
from skysieve.review.crowd.votes import Votes


class Outcome(NamedTuple):
    subjects: pd.DataFrame
    voters: pd.DataFrame
    votes_given: int


def aggregate_votes(
    path: Path, rule: Rule | None, gold_path: Path | None, machine_path: Path | None, task: str | None
) -> Outcome:
    table = _of_task(reading.read_votes(path), task, path)
    gold = reading.read_gold(gold_path, table) if gold_path else None
    machine = reading.read_machine(machine_path, table) if machine_path else None
    subjects, voters, given, gold_found, machine_found, classes_found = [], [], 0, 0, 0, set()
    for part, rows in reading.parts(table):
        everyone = pd.Index(rows["subject"].unique())
        known = None if gold is None else reading.by_subject(gold, part, everyone)["truth"].set_axis(everyone).dropna()
        try:
            votes, truths = _votes(rows, known)
        except SkysieveError as error:
            where = "".join(f", {name} {value}" for name, value in part.items())
            raise SkysieveError(f"{path}{where}: {error}{' Choose a --task.' if 'task' in part else ''}") from None
        if not len(votes):
            continue
        opinions = None
        if machine is not None and machine_path:
            listed = reading.by_subject(machine, part, votes.subjects)
            if listed["subject"].notna().any():
                opinions, machine_found = reading.probabilities(listed, votes.classes, machine_path), machine_found + 1
        consensus = aggregate(votes, votes.gold_codes(truths), opinions, rule and _fitted(rule, votes))
        subjects.append(_with(part, _with_unanswered(consensus.subjects(), everyone)))
        voters.append(_with(part, {"voter": votes.voters.to_numpy()} | consensus.grades()))
        given, gold_found = given + len(votes), gold_found + len(truths)
        classes_found |= set(map(reading.plain, votes.classes))
    for side_path, found in (gold_path, gold_found), (machine_path, machine_found):
        if side_path and not found:
            raise SkysieveError(f"None of the subjects in {side_path} is in {path}.")
    for label in _labels_named(rule):
        if reading.plain(label) not in classes_found:
            raise SkysieveError(f"Nobody in {path} answered {label!r}. The answers are {sorted(classes_found)[:20]}.")
    return Outcome(_joined(subjects), _joined(voters), given)


def aggregate_boxes(path: Path, retire: bool, max_risk: float, task: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the boxes, with a row of blank corners for a subject that has none, and the voters."""
    boxes, voters = [], []
    for part, rows in reading.parts(_of_task(reading.read_boxes(path), task, path)):
        agreed = agree(rows["subject"], rows["voter"], rows[list(CORNERS)].to_numpy(), retire=retire, max_risk=max_risk)
        found = pd.DataFrame(agreed.boxes).astype({"drawn_by": "Int64"})
        both = pd.DataFrame(agreed.subjects).merge(found, how="left", on="subject")
        boxes.append(_with(part, both[[*agreed.boxes, *list(agreed.subjects)[1:]]]))
        voters.append(_with(part, agreed.voters))
    return _joined(boxes), _joined(voters)


def group_outliers(path: Path, top: int, names: Sequence[str]) -> pd.DataFrame:
    """Return the latest row of the objects of highest `anomaly`, by `group`, the most typical of each first."""
    table = read_table(path)
    if object_id := find_column(table, ["object_id"]):
        identifiers(table, object_id, path, blanks=True)  # or rounded ones would merge objects
    if object_id and (mjd := find_column(table, ["mjd"])):
        table = table.iloc[times_mjd(table, mjd, path).argsort(kind="stable")].drop_duplicates(object_id, keep="last")
    anomaly = numbers(table, needed_column(table, ["anomaly"], path), path)
    table = table.iloc[np.argsort(-anomaly, kind="stable")[: min(top, np.isfinite(anomaly).sum())]]
    columns = [needed_column(table, [name], path) for name in names]
    columns = columns or [column for name in outliers.FEATURES if (column := find_column(table, [name]))]
    if table.empty or not columns:
        raise SkysieveError(f"{path} has no row with an `anomaly`, or no column to group by. Name some with --column.")
    groups = outliers.group({column: numbers(table, column, path) for column in columns})
    return _joined(
        [
            table.iloc[rows].assign(group=number, traits=", ".join(traits))
            for number, (rows, traits) in enumerate(groups, 1)
        ]
    )


def _of_task(table: pd.DataFrame, task: str | None, path: Path) -> pd.DataFrame:
    if task is None:
        return table
    tasks = table["task"].astype("str") if "task" in table else pd.Series(dtype="str")
    if not (tasks == task).any():
        raise SkysieveError(f"{path} has no such answers to the task {task!r}, only to {list(tasks.unique()[:20])}.")
    return table[tasks == task]


def _votes(rows: pd.DataFrame, known: pd.Series | None) -> tuple[Votes, dict[Any, Any]]:
    votes = Votes.of(rows["subject"], rows["voter"], reading.spelled_alike(rows["answer"]))
    if known is None:
        return votes, {}
    truths, labels = (
        reading.spelled_alike(known).map(reading.plain),
        {reading.plain(each): each for each in votes.classes},
    )
    if len(strangers := known[~truths.isin(labels)]):
        raise SkysieveError(f"The gold class {strangers.iloc[0]} is not among the answers, {list(labels)[:20]}.")
    return votes, truths.map(labels).to_dict()


def _labels_named(rule: Rule | None) -> list[Any]:
    if rule is None:
        return []
    return [*(rule.confidence if isinstance(rule.confidence, Mapping) else []), *[rule.junk] * (rule.junk is not None)]


def _fitted(rule: Rule, votes: Votes) -> Rule:
    """Spell the rule's classes as the table does, and take a missing budget from the table."""
    labels, confidence = {reading.plain(each): each for each in votes.classes}, rule.confidence
    if isinstance(confidence, Mapping):
        confidence = {labels.get(reading.plain(label)): value for label, value in confidence.items()}
    budget = len(votes) / len(votes.subjects) if np.isnan(rule.budget) else rule.budget
    junk = None if rule.junk is None else labels.get(reading.plain(rule.junk))
    return replace(rule, budget=budget, confidence=confidence, junk=junk)


def _with_unanswered(table: pd.DataFrame, everyone: pd.Index) -> pd.DataFrame:
    whole = pd.DataFrame({"subject": everyone}).merge(table, how="left", on="subject")
    return whole.assign(votes_used=whole["votes_used"].fillna(0).astype(int))


def _with(part: Mapping[str, Any], table: pd.DataFrame | Columns) -> pd.DataFrame:
    rows = pd.DataFrame(table)
    return rows.assign(**part)[[*part, *rows]]


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)
