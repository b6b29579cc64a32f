"""Unpacks a Zooniverse classification export into plain tables of votes and of boxes."""

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from skysieve.base.tables import fault, find_column, needed_column, times_mjd

_NEEDED = ("annotations", "subject_ids", "user_name", "workflow_id", "created_at")
_NOTHING = (math.nan,) * 4
_NO_ANSWER = {None, "", "unknown answer label"}
"""Zooniverse writes the last for an answer that the workflow no longer has."""


def is_export(table: pd.DataFrame) -> bool:
    return find_column(table, ["annotations"]) is not None and find_column(table, ["answer", "x1"]) is None


def votes(export: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return the answers to questions, dropdowns and surveys. Several choices make one answer, such as "DEER + FOX"."""
    return _unpacked(export, path, _answers, ["answer"])


def boxes(export: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return the box around each mark. Whoever did a task saw nothing for the tools and frames that they left out."""
    marks = _unpacked(export, path, _marks, ["tool", "frame", "x1", "y1", "x2", "y2"])
    looks = marks[["workflow", "task", "subject", "voter", "classification"]].drop_duplicates()
    named = looks["voter"].notna()
    looks = looks[~(named & looks.duplicated(["workflow", "task", "subject", "voter"]))]
    drawn = marks.dropna(subset="x1").astype({"tool": int, "frame": int})
    kinds = drawn[["workflow", "task", "tool", "frame"]].drop_duplicates()
    return looks.merge(kinds).merge(drawn, how="left").drop(columns="classification")


def _unpacked(
    export: pd.DataFrame, path: Path, cells: Callable[[Any], list[tuple[Any, ...]]], names: list[str]
) -> pd.DataFrame:
    columns = {name: needed_column(export, [name], path) for name in _NEEDED}
    order = times_mjd(export, columns.pop("created_at"), path).argsort(kind="stable")
    rows = []
    for row, (annotations, subject, voter, workflow) in zip(
        order.tolist(), export[list(columns.values())].iloc[order].itertuples(index=False), strict=True
    ):
        try:
            for task, value in _tasks(json.loads(annotations)):
                rows += [(workflow, task, subject, voter, row, *each) for each in cells(value)]
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
            cause = f"is not a JSON list of tasks and their values ({type(error).__name__}: {error})"
            raise fault(export, columns["annotations"], path, row, cause) from None
    return pd.DataFrame(rows, columns=["workflow", "task", "subject", "voter", "classification", *names])


def _tasks(annotations: Any) -> Iterator[tuple[str, Any]]:
    for annotation in annotations:
        value = {**annotation}.get("value")
        if isinstance(value, list) and value and isinstance(value[0], dict) and "task" in value[0]:
            yield from _tasks(value)  # a combo task holds others
        elif "markIndex" not in annotation:  # which is a question about one mark, and not about the subject
            yield _text(annotation["task"]), value


def _answers(value: Any) -> list[tuple[Any, ...]]:
    given = value if isinstance(value, list) else [value]
    choices = set(map(_choice, given)) - _NO_ANSWER
    return [(" + ".join(sorted(map(_text, choices))),)] if choices else []


def _text(given: object) -> str:
    """JSON can hold half of an emoji, as when typed text was cut short. UTF-8 cannot."""
    return str(given).encode(errors="replace").decode()


def _choice(given: Any) -> Any:
    """A survey has a `choice`. A dropdown has the option's `label`, or what the volunteer typed as its `value`."""
    if not isinstance(given, dict):
        return given
    return given.get("label", given.get("value")) if "select_label" in given else given.get("choice")


def _marks(value: Any) -> list[tuple[Any, ...]]:
    if not isinstance(value, list):
        return []
    return [
        (_index(mark.get("toolIndex") or mark.get("tool")), _index(mark.get("frame")), *corners)
        for mark in value
        if isinstance(mark, dict) and (corners := _corners({k: v for k, v in mark.items() if v is not None}))
    ] or [(0, 0, *_NOTHING)]


def _index(given: Any) -> int:
    if abs(index := int(given or 0)) >= 2**31:
        raise ValueError("a tool's or a frame's number is too large")
    return index


def _corners(mark: dict[str, Any]) -> tuple[float, ...] | None:
    """Return None for a shape with no area, such as a point or a line."""
    cos, sin = (abs(part(math.radians(mark.get("angle", 0)))) for part in (math.cos, math.sin))
    match mark:
        case {"width": width, "height": height}:
            x = mark["x_center"] if "x_center" in mark else mark["x"] + width / 2
            y = mark["y_center"] if "y_center" in mark else mark["y"] + height / 2
            across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
        case {"r": radius} | {"rx": radius}:
            x, y, other = (
                mark.get("x_center", mark.get("x")),
                mark.get("y_center", mark.get("y")),
                mark.get("ry", radius),
            )
            across, down = math.hypot(radius * cos, other * sin), math.hypot(radius * sin, other * cos)
        case {"points": [_, _, _, *_] as points}:
            return _around([point["x"] for point in points], [point["y"] for point in points])
        case {"pathX": [_, *_] as xs, "pathY": ys}:
            return _around(xs, ys)
        case _:
            return None
    return _around([x - across, x + across], [y - down, y + down])


def _around(xs: list[float], ys: list[float]) -> tuple[float, ...]:
    return float(min(xs)), float(min(ys)), float(max(xs)), float(max(ys))
