"""A client of the ATLAS transient server's API, which keeps within its rate limit."""

import threading
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

import requests
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_random

from skysieve.base.errors import SkysieveError, UnavailableError
from skysieve.base.logins import proxies_for

TIMEOUT_S = (5.0, 300.0)
"""To connect, and to hear: a hundred records take the server minutes."""
ATTEMPTS = 3
RETRY_WAIT_S = (1.0, 5.0)
HOUR_S = 3600.0


class StoppedError(Exception):
    """The broker is stopping."""


class Api:
    def __init__(
        self,
        url: str,
        token: str | None,
        login: Mapping[str, str] | None,
        requests_per_hour: int,
        stop: threading.Event,
    ) -> None:
        """With a `login`, of `username` and `password`, a token is fetched whenever there is no valid one."""
        self._url, self._token, self._login, self._stop = url.rstrip("/"), token, login, stop
        self._sent_s: deque[float] = deque(maxlen=requests_per_hour)
        self._not_before_s = 0.0

    def listed(self, list_id: int, flagged_after: str) -> list[str]:
        """Return the ids of a list's objects."""
        rows = self._call("objectlist", objectlistid=list_id, getcustomlist=False, datethreshold=flagged_after)
        if not all(isinstance(row, dict) and isinstance(row.get("id"), int | str) for row in rows):
            raise SkysieveError("The ATLAS server listed objects with no ids.")
        return [str(row["id"]) for row in rows]

    def records(self, ids: list[str], from_mjd: float) -> list[Any]:
        return self._call("objects", objects=",".join(ids), mjd=from_mjd)

    def _call(self, name: str, **form: object) -> list[Any]:
        retrying = Retrying(
            self._wait,
            retry=retry_if_exception_type(UnavailableError),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_random(*RETRY_WAIT_S),
            reraise=True,
        )
        if not isinstance(reply := retrying(self._signed, name, form), list):  # a refusal may come with status 200
            raise SkysieveError(f"The ATLAS server refused {name}/: {str(reply)[:200]}")
        return reply

    def _signed(self, name: str, form: Mapping[str, object]) -> Any:
        if self._token is None and self._login:
            reply = self._post("auth-token", self._login, {})
            if reply.status_code != 200 or not isinstance(given := _json(reply), dict) or "token" not in given:
                raise SkysieveError("The ATLAS server refused the login. Check atlas.api's url, username and password.")
            self._token = str(given["token"])
        reply = self._post(name, form, {"Authorization": f"Token {self._token}"})
        if reply.status_code == 401 and self._login:
            self._token = None
            raise UnavailableError("The ATLAS server refused its own token.")
        if reply.status_code == 401:
            raise SkysieveError("atlas.api.token is wrong or has expired. With a username and password it is renewed.")
        if reply.status_code != 200:
            raise SkysieveError(f"The ATLAS server answered {name}/ with {reply.status_code}. Check atlas.api.url.")
        return _json(reply)

    def _post(self, name: str, form: Mapping[str, Any], headers: dict[str, str]) -> requests.Response:
        if len(self._sent_s) == self._sent_s.maxlen:
            self._not_before_s = max(self._not_before_s, self._sent_s[0] + HOUR_S)
        self._wait(self._not_before_s - time.monotonic())
        url = f"{self._url}/{name}/"
        try:
            # A redirect could take the password to another host.
            reply = requests.post(
                url, form, headers=headers, timeout=TIMEOUT_S, allow_redirects=False, proxies=proxies_for(url)
            )
        except requests.RequestException as error:  # whose text may quote the token
            raise UnavailableError(f"Cannot reach the ATLAS server: {type(error).__name__}.") from None
        finally:
            self._sent_s.append(time.monotonic())
        if (asked_s := reply.headers.get("Retry-After", "")).isdecimal():
            self._not_before_s = time.monotonic() + min(int(asked_s), 24 * HOUR_S)
        if reply.status_code == 429 or reply.status_code >= 500:
            raise UnavailableError(f"The ATLAS server answered {name}/ with {reply.status_code}.")
        return reply

    def _wait(self, seconds: float) -> None:
        if self._stop.wait(max(seconds, 0)):
            raise StoppedError


def _json(reply: requests.Response) -> Any:
    try:
        return reply.json()
    except (ValueError, RecursionError):
        raise SkysieveError("What answers at atlas.api.url does not speak JSON. The address ends in /api/.") from None
