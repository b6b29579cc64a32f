"""Pictures of messages."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skysieve.base.units import AB_MAG_OF_1_NJY, MAG_PER_E_FOLD
from skysieve.schemas.messages import Message

_COLOURS = {"g": "#1b9e77", "r": "#d95f02", "i": "#7570b3"}


def draw_light_curve(axes: Any, message: Message) -> None:
    """Draw positive detections as dots and limits as triangles."""
    for band in sorted({point["band"] for point in message["light_curve"]}):
        points = [point for point in message["light_curve"] if point["band"] == band]
        seen = [point for point in points if point["kind"] in ("alert", "detection") and point["flux_njy"] > 0]
        unseen = [point for point in points if point["kind"] == "limit"]
        axes.errorbar(
            [point["mjd"] - message["mjd"] for point in seen],
            [AB_MAG_OF_1_NJY - 2.5 * math.log10(point["flux_njy"]) for point in seen],
            [MAG_PER_E_FOLD * (point["flux_err_njy"] or 0) / point["flux_njy"] for point in seen],
            fmt="o",
            color=_COLOURS.get(band, "grey"),
            label=band,
        )
        days = [point["mjd"] - message["mjd"] for point in unseen]
        axes.plot(days, [point["limit_mag"] for point in unseen], "v", color=_COLOURS.get(band, "grey"), alpha=0.35)
    axes.invert_yaxis()
    axes.set(xlabel="Days from the alert", ylabel="AB magnitude")
    axes.set_title(" in ".join(filter(None, [message["object_id"], message["host_name"]])), parse_math=False)
    axes.legend()


def save_light_curves(messages: Sequence[Message], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    rows = max(math.ceil(len(messages) / 3), 1)
    figure = Figure((12, 3.3 * rows), layout="constrained")
    figure.suptitle(title)
    for number, message in enumerate(messages, 1):
        draw_light_curve(figure.add_subplot(rows, 3, number), message)
    figure.savefig(path)
