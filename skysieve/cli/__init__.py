"""The `skysieve` command. Modules here import what they need inside each command, so that `--help` is instant."""

import atexit
import gc
import logging
import signal
from typing import Any

import click

from skysieve.base.errors import SkysieveError
from skysieve.cli import (
    access,
    archive,
    broker,
    catalogs,
    classes,
    crowd,
    dead_letters,
    demo,
    doctor,
    explain,
    filters,
    forward,
    garbage,
    models,
    review,
    stars,
    status,
    store,
    subscribing,
)
from skysieve.cli.logs import log_format_option, logs_json, start_logging

_SECTIONS: dict[str, list[click.Command]] = {
    "On your own files, with no server": [demo.demo, broker.score, catalogs.context, classes.classify, stars.stars],
    "For follow-up teams": [
        subscribing.listen, subscribing.download, subscribing.plot, filters.filter_, forward.forward,
        subscribing.tns_draft, classes.follow_up,
    ],
    "For reviewers": [review.review, explain.explain, garbage.garbage, crowd.crowd],
    "For operators": [
        broker.run, doctor.doctor, status.status, catalogs.catalogs, archive.archive, access.access, store.store,
        dead_letters.dead_letters,
    ],
    "For work on the models": [models.train, models.evaluate, archive.replay, archive.shadow],
}  # fmt: skip


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.commands))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:{name_width}}", each.get_short_help_str(200)) for each in commands])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (SkysieveError, OSError) as error:
            if not logs_json():
                raise click.ClickException(str(error)) from error
            start_logging(logging.WARNING)
            logging.getLogger("skysieve").critical("%s", error)
            ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[command for section in _SECTIONS.values() for command in section],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="skysieve")
@log_format_option
def main() -> None:
    """A real-time broker for astronomical transients. New here? Try `skysieve demo`."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are cleared away
    # Imports make a million objects that never die. Searching them for cycles, then and at exit, is a third of a start.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
