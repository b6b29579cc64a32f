"""`skysieve review`."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysieve.broker.location import Location
from skysieve.cli.display import print_table
from skysieve.cli.options import (
    config_option,
    existing_store,
    models_option,
    store_option,
)

if TYPE_CHECKING:
    from skysieve.broker.store import Store


@click.group(invoke_without_command=True)
@store_option
@config_option
@models_option
@click.option("--host", help="Address to listen on. Any but loopback needs accounts.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="0 takes any free one.  [default: 8465]")
@click.pass_context
def review(context: click.Context, /, config: Path | None, host: str | None, port: int | None, **flags: Any) -> None:
    """Serve the web app: tonight, the queue for verdicts, search, garbage and the volunteers' tasks."""
    context.obj = config, flags["store"]
    if context.invoked_subcommand:
        return
    from skysieve.broker.remembered import settings_for_store
    from skysieve.cli.logs import start_logging
    from skysieve.review.app.server import serve

    settings = settings_for_store(config, flags | {"review.host": host, "review.port": port}, needs=())
    start_logging(logging.WARNING)
    with suppress(KeyboardInterrupt):
        serve(settings, lambda address: click.echo(f"The review app is at {address} (Ctrl-C stops it)."))


@review.group()
def users() -> None:
    """Manage accounts. Once there is one, everybody must sign in."""


@users.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["volunteer", "expert", "operator"]), default="volunteer")
@store_option
@config_option
def add(name: str, role: str, **where: Any) -> None:
    """Add an account, or set its password and role anew. The password is asked for."""
    from pydantic import ValidationError

    from skysieve.base.errors import SkysieveError, first_fault
    from skysieve.review.app import accounts

    with _opened(**where) as store:
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
        try:
            account = accounts.NewAccount.model_validate({"name": name, "role": role, "password": password})
        except ValidationError as error:
            raise SkysieveError(first_fault(error, "the account")) from None
        accounts.save(store, account)
    click.echo(f"{name} can now sign in as {role}.")


@users.command(name="list")
@store_option
@config_option
def list_(**where: Any) -> None:
    """List the accounts."""
    from skysieve.review.app import accounts

    with _opened(**where) as store:
        print_table("Accounts", ["Name", "Role"], [(name, role.text) for name, role in accounts.listed(store).items()])


@users.command()
@click.argument("name")
@store_option
@config_option
def remove(name: str, **where: Any) -> None:
    """Remove an account and its tokens. Its verdicts and votes stay."""
    from skysieve.review.app import accounts

    with _opened(**where) as store:
        accounts.remove(store, name)
    click.echo(f"Removed {name}.")


@users.command()
@click.argument("name")
@store_option
@config_option
def token(name: str, **where: Any) -> None:
    """Print a new token for the JSON API, good for a year."""
    from skysieve.review.app import accounts

    with _opened(**where) as store:
        click.echo(accounts.issue_token(store, name, accounts.TOKEN_DAYS))


def _opened(config: Path | None, store: Location | None) -> "Store":
    """The store may also be named before `users`."""

    outer_config, outer_store = click.get_current_context().obj
    return existing_store(config or outer_config, store or outer_store)
