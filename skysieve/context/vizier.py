"""Downloads from VizieR that are whole or that fail. Left alone, astroquery returns a cut or failed reply as data."""

import io
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd
import requests
from astropy.io import votable
from astroquery.vizier import VizierClass
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from skysieve.base.errors import SkysieveError

TIMEOUT_S = 600
ATTEMPTS = 4
FIRST_RETRY_S = 2.0
STRIP_DEG = 5


class BadReplyError(Exception):
    """The server's reply is not the whole of what was asked for."""


class _Server(VizierClass):  # type: ignore[misc]
    url: str

    def _server_to_url(self, return_type: str = "votable") -> str:
        return f"{self.url.rstrip('/')}/viz-bin/{return_type}"


class Query(NamedTuple):
    table: str
    columns: tuple[str, ...]
    least_rows: int
    """Well below the published size. Old servers cut a reply without saying so."""
    constraints: Mapping[str, str] = {}
    declination: str = "DEJ2000"


def download(url: str, query: Query, on_strip: Callable[[], object]) -> pd.DataFrame:
    """Return a table, asked for in strips of declination."""
    server = _Server(columns=["_RAJ2000", "_DEJ2000", *query.columns], row_limit=-1, timeout=TIMEOUT_S)
    server.url = url
    retrying = Retrying(
        retry=retry_if_exception_type((BadReplyError, requests.RequestException)),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(FIRST_RETRY_S),
        reraise=True,
    )
    strips = []
    for south in range(-90, 90, STRIP_DEG):
        try:
            strips.append(retrying(_ask, server, query, south))
        except (BadReplyError, requests.RequestException) as error:
            raise SkysieveError(f"Cannot fetch {query.table} from declination {south}: {error}") from error
        on_strip()
    sizes = [len(strip) for strip in strips]
    if (most := max(sizes)) and sizes.count(most) > 1 and most % 50 in (0, 49):
        raise SkysieveError(f"Cannot fetch {query.table}: the server cuts its replies at {most:,} rows.")
    if sum(sizes) < query.least_rows:
        raise SkysieveError(f"Cannot fetch {query.table}: {sum(sizes):,} rows came, of over {query.least_rows:,}.")
    # A range includes both its ends, so a row on the edge of a strip comes twice.
    return pd.concat(strip for strip in strips if len(strip)).drop_duplicates(ignore_index=True)


def _ask(server: Any, query: Query, south_deg: int) -> pd.DataFrame:
    strip = {query.declination: f"{south_deg}..{south_deg + STRIP_DEG}"}
    response = server.query_constraints_async(catalog=query.table, cache=False, **strip, **query.constraints)
    response.raise_for_status()
    _check_statuses(response.content)
    with warnings.catch_warnings(action="ignore"):  # VizieR's units and names bend the standard
        try:
            tables = [each for each in votable.parse(io.BytesIO(response.content)).iter_tables() if len(each.array)]
        except ValueError as error:
            raise BadReplyError(f"the reply is not a valid VOTable ({error})") from error
        if len(tables) > 1:
            raise BadReplyError(f"the reply holds {len(tables)} tables")
        if not tables:
            return pd.DataFrame()
        frame: pd.DataFrame = tables[0].to_table(use_names_over_ids=True).to_pandas()
    if missing := [name for name in server.columns if name not in frame]:
        raise BadReplyError(f"the reply lacks the columns {', '.join(missing)}")
    if not frame["_DEJ2000"].between(south_deg - 0.1, south_deg + STRIP_DEG + 0.1).all():  # stars move
        raise BadReplyError("the reply has rows from outside the strip")
    return frame


def _check_statuses(content: bytes) -> None:
    """Read every status: an overflow or an error can follow an OK, after the table."""
    without_rows = re.sub(rb"(?s)<TABLEDATA>.*?</TABLEDATA>", b"", content, count=1)  # Astropy reads those
    try:
        for _, element in ElementTree.iterparse(io.BytesIO(without_rows)):
            name, value = element.get("name", element.get("ID", "")).upper(), element.get("value", "")
            is_note = element.tag.rpartition("}")[2] in ("INFO", "PARAM")
            if is_note and (name == "ERROR" or (name == "QUERY_STATUS" and value != "OK")):
                raise BadReplyError("the server says: " + f"{value} {element.text or ''}".strip()[:200])
            root = element.tag
            element.clear()
    except ElementTree.ParseError as error:
        raise BadReplyError(f"the reply is cut short, or is not XML ({error})") from error
    if not root.endswith("VOTABLE"):
        raise BadReplyError("the reply is not a VOTable")
