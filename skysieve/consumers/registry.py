"""Finds the schema that a Rubin message names by its id: 100 x the major version + the minor."""

import json
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from fastavro.repository import SchemaRepositoryError
from fastavro.schema import SchemaParseException, UnknownType, load_schema

from skysieve.base.errors import SkysieveError, UnavailableError
from skysieve.base.logins import proxies_for
from skysieve.schemas.codec.program import UnreadableError

TIMEOUT_S = 3.0
_PROBE_WAIT_S = 0.02
_LISTING_LASTS_S = 1.0
"""So that a batch of junk costs one look at the registry, and not one for each message."""


class Schemas:
    """Looks in the folder and then the registry. With neither, it has the schemas of Rubin's own package."""

    def __init__(self, folder: Path | None, registry_url: str | None) -> None:
        if folder and not folder.is_dir():
            raise SkysieveError(f"There is no folder {folder}, which rubin.schemas names.")
        if not (folder or registry_url):
            folder = Path(str(distribution("lsst-alert-packet").locate_file("lsst/alert/packet/schema")))
        self._files = {path.name: path for path in folder.rglob("*.avsc")} if folder else {}
        if folder and not self._files:
            raise SkysieveError(f"{folder}, which rubin.schemas names, holds no .avsc file.")
        self._url = registry_url and registry_url.rstrip("/")
        self._listed: list[int] = []
        self._listed_s = -_LISTING_LASTS_S
        self._failed, self._prober = False, ThreadPoolExecutor(1)
        self._probe: Future[Any] | None = None

    def by_id(self, schema_id: int) -> Any:
        """Raise `UnreadableError` if there is no such schema, and `UnavailableError` if that cannot be told now."""
        major, minor = divmod(schema_id, 100)
        if path := self._files.get(f"lsst.v{major}_{minor}.alert.avsc") or self._files.get(f"{schema_id}.avsc"):
            return _from_file(path)
        if not self._url:
            raise UnreadableError(f"its schema id {schema_id} is not known. A newer schema needs rubin.registry")
        worth_asking = schema_id in self._listed or time.monotonic() - self._listed_s >= _LISTING_LASTS_S
        if worth_asking and (schema := self._ask(schema_id)) is not None:
            return schema
        raise UnreadableError(f"its schema id {schema_id} is not in the registry")

    def _ask(self, schema_id: int) -> Any:
        """After a failure, wait for the registry again only once it has answered a thread: other surveys wait too."""
        if self._failed:
            probe = self._probe = self._probe or self._prober.submit(self._from_registry, schema_id)
            if not wait([probe], _PROBE_WAIT_S).done:
                raise UnavailableError("The schema registry at rubin.registry has not answered yet.")
            self._probe = None
            probe.result()
        self._failed = True
        schema = self._from_registry(schema_id)
        self._failed = False
        return schema

    def _from_registry(self, schema_id: int) -> Any:
        try:
            if (reply := self._get(f"schemas/ids/{schema_id}")) is not None:
                return json.loads(reply["schema"])
            # A wrong address gives 404 too. Only a registry that lists other ids is believed.
            self._listed, self._listed_s = list(map(int, self._get("subjects/alert-packet/versions"))), time.monotonic()
        except (ValueError, LookupError, TypeError, RecursionError):
            raise UnavailableError("What answers at rubin.registry is not a schema registry. Check its path.") from None
        if schema_id in self._listed:
            raise UnavailableError(f"The schema registry lists the id {schema_id}, but does not give it yet.")
        return None

    def _get(self, path: str) -> Any:
        """Return the reply, or None for "not found"."""
        import requests

        url = f"{self._url}/{path}"
        try:
            # On a redirect to another host or to plain HTTP, requests drops any login.
            reply = requests.get(url, timeout=TIMEOUT_S, proxies=proxies_for(url))
        except requests.RequestException as error:  # whose text would show any password in the address
            raise UnavailableError(
                f"Cannot reach the schema registry at rubin.registry: {type(error).__name__}."
            ) from None
        if reply.status_code not in (200, 404):
            raise UnavailableError(f"The schema registry answered {reply.status_code} {reply.reason}.")
        return reply.json() if reply.ok else None


def _from_file(path: Path) -> Any:
    try:
        return load_schema(str(path), _write_hint=False)
    except (SchemaRepositoryError, SchemaParseException, UnknownType, LookupError, TypeError) as error:
        raise SkysieveError(f"{path} is not a usable schema: {error}") from error
