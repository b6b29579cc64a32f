"""Requests to a service that may be slow, busy or down, by an address or with a token that is a secret."""

import io
import logging
import re
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from skysieve.base.errors import SkysieveError
from skysieve.base.logins import proxies_for, travels_in_clear

logger = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_WAIT_S, LONGEST_WAIT_S = 1.0, 60.0
_LONGEST_ASKED_WAIT_S = 3600.0
_LOGGERS_OF_URLS = ("urllib3.connection", "urllib3.connectionpool")
_TRY_AGAIN = (408, 425, 429)
_FAULT_OF_THE_ALERT = (400, 409, 413, 422)
_SHORTEST_SECRET = 6


class BusyError(Exception):
    """The service did not take the request, so it is safe to send again."""

    def __init__(self, message: str, wait_s: float = 0.0) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class UnknownOutcomeError(Exception):
    """The request went out, and no answer said whether it took effect."""


class RefusedError(Exception):
    """The service will not take this alert, though it may take others."""


class InterruptedWaitError(Exception):
    """The forwarder was told to stop between two requests."""


class Service:
    def __init__(
        self,
        name: str,
        url: str,
        stop: threading.Event,
        per_s: float,
        timeout_s: float = 30.0,
        authorization: str | None = None,
        allow_http: bool = False,
    ) -> None:
        try:
            self._url = address = urlsplit(requests.Request("GET", url).prepare().url or "")
            if address.scheme not in ("http", "https"):
                raise ValueError
        except ValueError:
            raise SkysieveError(f"The address of {name} is not an http or https URL.") from None
        if travels_in_clear(address.geturl()) and not allow_http:
            raise SkysieveError(
                f"The address of {name} starts with http://, so it and any token would travel in the clear. "
                "Use https://, or on a network that you trust add --allow-http."
            )
        if authorization and not re.fullmatch(r"\w+ [!-~]+", authorization):
            raise SkysieveError(f"The token for {name} may hold only ASCII letters, digits and punctuation.")
        self.name, self._stop, self._gap_s, self._due_s = name, stop, 1 / per_s, 0.0
        private = f"{address.path} {address.query} {address.password}"
        parts = re.split(r"[/?&= ]", f"{private} {unquote(private)} {authorization}")
        self._secrets = sorted({url, *(part for part in parts if len(part) >= _SHORTEST_SECRET)}, key=len, reverse=True)
        self._authorization, self._timeout_s = authorization, timeout_s
        for each in _LOGGERS_OF_URLS:
            logging.getLogger(each).addFilter(self._holds_no_secret)

    def close(self) -> None:
        for each in _LOGGERS_OF_URLS:
            logging.getLogger(each).removeFilter(self._holds_no_secret)

    def request(
        self,
        method: str,
        path: str = "",
        *,
        repeatable: bool,
        accept: Collection[int] = (),
        in_flight: Callable[[], AbstractContextManager[object]] = nullcontext,
        **options: Any,
    ) -> requests.Response:
        """Send until the service answers. Only a `repeatable` request is sent again when its outcome is unknown.

        `accept` lists statuses other than success to return. Each attempt is made within `in_flight()`.
        """

        def attempt() -> requests.Response:
            self._sleep(self._due_s - time.monotonic())
            with in_flight():
                return self._send(method, path, accept, options)

        return self.retried(attempt, *([BusyError, UnknownOutcomeError] if repeatable else [BusyError]))

    def retried(self, function: Callable[[], T], *errors: type[Exception]) -> T:
        """Call until it raises none of these errors, with longer and longer waits."""

        def wait_s(state: RetryCallState) -> float:
            error = state.outcome and state.outcome.exception()
            doubled_s = min(FIRST_WAIT_S * 2.0 ** min(state.attempt_number - 1, 20), LONGEST_WAIT_S)
            chosen_s = max(doubled_s, error.wait_s if isinstance(error, BusyError) else 0)
            logger.warning("%s Trying again in %.0f s.", error, chosen_s)
            return chosen_s

        return Retrying(retry=retry_if_exception_type(errors), wait=wait_s, sleep=self._sleep)(function)

    def described(self, response: requests.Response) -> str:
        return f"{self.name} answered {response.status_code}: {self._redacted(response.text)[:300]!r}."

    def _send(self, method: str, path: str, accept: Collection[int], options: Mapping[str, Any]) -> requests.Response:
        url = (self._url._replace(path=self._url.path.rstrip("/") + path) if path else self._url).geturl()
        signed = self._signed if self._authorization else None  # a plain header would give way to ~/.netrc
        body = io.BytesIO()
        try:
            # A kept connection that the other side has closed would look like a request of unknown outcome.
            with requests.Session() as session:
                request = session.prepare_request(requests.Request(method, url, auth=signed, **options))
                if isinstance(request.body, bytes):
                    request.body = body = io.BytesIO(request.body)  # type: ignore[assignment]
                route = session.merge_environment_settings(url, proxies_for(url), None, None, None)
                response = session.send(request, timeout=self._timeout_s, allow_redirects=False, **route)
        except requests.RequestException as error:
            # requests raises the same errors before and after connecting. An unread body has not left, though.
            if not body.tell():
                raise BusyError(f"Cannot reach {self.name}: {self._redacted(repr(_root_of(error)))}.") from None
            raise UnknownOutcomeError(f"{self.name} gave no answer ({type(error).__name__}).") from None
        finally:
            self._due_s = time.monotonic() + self._gap_s
        status = response.status_code
        if succeeded(response) or status in accept:
            return response
        if status == HTTPStatus.GATEWAY_TIMEOUT:
            raise UnknownOutcomeError(self.described(response))
        if status in _TRY_AGAIN or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise BusyError(self.described(response), _asked_wait_s(response.headers.get("Retry-After", "")))
        if status in _FAULT_OF_THE_ALERT:
            raise RefusedError(self.described(response))
        raise SkysieveError(f"{self.described(response)} Check its address and token. The next run resumes here.")

    def _signed(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = str(self._authorization)
        return request

    def _sleep(self, seconds: float) -> None:
        if self._stop.wait(max(seconds, 0)):
            raise InterruptedWaitError

    def _redacted(self, text: str) -> str:
        """Servers' error pages often repeat the path or the headers."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def _holds_no_secret(self, record: logging.LogRecord) -> bool:
        return self._redacted(record.getMessage()) == record.getMessage()


def succeeded(response: requests.Response) -> bool:
    """`response.ok` would count a redirect too."""
    return HTTPStatus.OK <= response.status_code < HTTPStatus.MULTIPLE_CHOICES


def _root_of(error: BaseException) -> BaseException:
    return _root_of(error.__context__) if error.__context__ else error


def _asked_wait_s(retry_after: str) -> float:
    """The header holds seconds or a date."""
    wait_s = 0.0
    with suppress(ValueError):
        if re.fullmatch(r"[\d.]+", retry_after):
            wait_s = float(retry_after)
        else:
            wait_s = parsedate_to_datetime(retry_after).astimezone(UTC).timestamp() - time.time()
    return min(wait_s, _LONGEST_ASKED_WAIT_S)
