"""`skysieve forward`. Secrets come from the environment alone, since other users can read a process's arguments."""

import logging
import os
import re
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysieve.base.errors import SkysieveError
from skysieve.cli.options import FILE
from skysieve.cli.subscribing import Command, connected, idle_option, only_alerts, topics_argument

if TYPE_CHECKING:
    from skysieve.client import Alert
    from skysieve.client.forward.http import Service
    from skysieve.client.forward.journal import Journal

_POSITIVE = click.FloatRange(0, 100_000, min_open=True)


@click.group()
def forward() -> None:
    """Pass a topic's alerts on to SkyPortal, Slack or a webhook, until Ctrl-C or SIGTERM."""


def _forwarder(per_s: float) -> Callable[[Command], click.Command]:
    options: list[Callable[[Command], Command]] = [
        topics_argument,
        click.option("--group", required=True, help="A name for this forwarder alone, under which it keeps its place."),
        click.option(
            "--since",
            metavar="TIME",
            default="latest",
            help="Where the first run starts: latest, earliest, or a time such as 2026-03-11T06:00 (UTC).",
        ),
        click.option("--journal", type=FILE, help="Notes what was sent.  [default: in the user's data folder]"),
        click.option("--resend", is_flag=True, help="First send the alerts that were set aside."),
        click.option("--rate", type=_POSITIVE, default=per_s, help="Most requests a second."),
        click.option(
            "--timeout", metavar="SECONDS", type=_POSITIVE, default=30.0, help="Wait this long for an answer."
        ),
        click.option("--allow-http", is_flag=True, help="Send to another machine without TLS, the token included."),
        idle_option,
        connected,
    ]

    def decorate(command: Command) -> click.Command:
        for option in reversed(options):
            command = option(command)
        return forward.command()(command)

    return decorate


@_forwarder(per_s=1)
def slack(**options: Any) -> None:
    """Post a summary of each alert to the incoming webhook in SKYSIEVE_SLACK_URL."""
    from skysieve.client.forward.webhooks import send_to_slack

    _run("Slack", _secret("SKYSIEVE_SLACK_URL"), None, lambda *parts: partial(send_to_slack, *parts), **options)


@_forwarder(per_s=10)
@click.option(
    "--idempotent", is_flag=True, help="The receiver drops repeats by Idempotency-Key, so resend if in doubt."
)
def webhook(idempotent: bool, **options: Any) -> None:
    """Post each alert as JSON to SKYSIEVE_WEBHOOK_URL, with SKYSIEVE_WEBHOOK_TOKEN, if set, as a bearer token."""
    from skysieve.client.forward.webhooks import send_to_webhook

    url, token = _secret("SKYSIEVE_WEBHOOK_URL"), os.environ.get("SKYSIEVE_WEBHOOK_TOKEN", "").strip()
    authorization = f"Bearer {token}" if token else None
    _run(
        "the webhook",
        url,
        authorization,
        lambda web, sent: partial(send_to_webhook, web, sent, idempotent=idempotent),
        **options,
    )


@_forwarder(per_s=5)
@click.option("--url", required=True, help="The SkyPortal site.")
@click.option("--filter-id", type=int, required=True, help="The SkyPortal filter whose candidates they become.")
@click.option(
    "--share-with", "group_ids", metavar="ID", type=int, multiple=True, required=True, help="A SkyPortal group."
)
@click.option("--instrument", metavar="SURVEY=ID", multiple=True, help="[default: those named ZTF, LSST and ATLAS]")
def skyportal(
    url: str, filter_id: int, group_ids: tuple[int, ...], instrument: tuple[str, ...], **options: Any
) -> None:
    """Make each alert a candidate, with photometry, scores and thumbnails. The token is SKYSIEVE_SKYPORTAL_TOKEN."""
    from skysieve.client.forward.skyportal import SkyPortal

    if wrong := [each for each in instrument if not re.fullmatch(r"[a-z]+=[0-9]+", each)]:
        raise SkysieveError(f"--instrument takes a survey and an id, such as rubin=7, not {wrong[0]!r}.")
    ids = {survey: int(number) for survey, number in (each.split("=") for each in instrument)}
    authorization = f"token {_secret('SKYSIEVE_SKYPORTAL_TOKEN')}"
    _run(
        "SkyPortal",
        url,
        authorization,
        lambda web, sent: SkyPortal(web, sent, filter_id, group_ids, ids).send,
        **options,
    )


def _secret(variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise SkysieveError(f"Set the environment variable {variable}.")
    return value


def _run(
    name: str,
    url: str,
    authorization: str | None,
    sender: Callable[["Service", "Journal"], Callable[["Alert"], None]],
    *,
    topics: tuple[str, ...],
    group: str,
    since: str,
    journal: Path | None,
    resend: bool,
    rate: float,
    timeout: float,
    allow_http: bool,
    idle: float | None,
    connection: dict[str, Any],
) -> None:
    from urllib.parse import quote

    from platformdirs import user_data_path

    from skysieve.client import Subscriber
    from skysieve.client.forward import forwarder
    from skysieve.client.forward.http import Service
    from skysieve.client.forward.journal import Journal

    forwarder.logger.setLevel(logging.INFO)
    stop, journal = threading.Event(), journal or user_data_path("skysieve") / "forwarded" / f"{quote(group, '')}.db"
    with ExitStack() as stack:
        service = stack.enter_context(closing(Service(name, url, stop, rate, timeout, authorization, allow_http)))
        sent = stack.enter_context(closing(Journal(journal)))
        alerts = stack.enter_context(Subscriber(topics, group=group, start=since, idle_s=idle, **connection))

        def finish(*_: object) -> None:
            """A request in flight is seen through, so that its outcome is known."""
            stop.set()
            alerts.interrupt()

        for each in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, each, signal.signal(each, finish))
        forwarder.logger.info("Forwarding %s to %s. The journal is %s", ", ".join(topics), name, journal)
        outcomes = forwarder.forward(only_alerts(alerts), sender(service, sent), sent, resend)
    click.echo(f"{', '.join(f'{count:,} {outcome}' for outcome, count in outcomes.items())}.", err=True)
