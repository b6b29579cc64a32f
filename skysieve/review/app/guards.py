"""Who is asking, and whether the request is really theirs and not another site's."""

import getpass
import hashlib
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Path, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from limits import RateLimitItemPerMinute

from skysieve.base.logins import is_loopback
from skysieve.base.units import SECONDS_PER_DAY
from skysieve.broker.settings import Review
from skysieve.review.app import accounts
from skysieve.review.app.accounts import Role
from skysieve.review.app.desk import LINE_PATTERN, Person
from skysieve.review.app.objects import Key
from skysieve.review.app.site import Site

COOKIE = "skysieve"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


def is_public(review: Review) -> bool:
    return not is_loopback(review.host) or (review.url is not None and not is_loopback(urlsplit(review.url).hostname))


def csrf_token(cookie: str) -> str:
    """Another site can make a browser send its cookie, but cannot read it to work this out."""
    return hashlib.sha256(f"csrf {cookie}".encode()).hexdigest()


def set_cookie(request: Request, response: Response, value: str) -> None:
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    lifetime_s = round(accounts.SESSION_DAYS * SECONDS_PER_DAY)
    response.set_cookie(COOKIE, value, lifetime_s, httponly=True, secure=secure, samesite="lax")


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def _refusal_if_too_often(request: Request) -> Response | None:
    site: Site = request.app.state.site
    most = site.desk.settings.review.requests_per_minute
    if site.limiter.hit(RateLimitItemPerMinute(most), address_of(request)):
        return None
    detail = f"This address has sent more than {most:,} requests in a minute, which review.requests_per_minute allows."
    return JSONResponse({"detail": detail}, 429, {"Retry-After": "60"})


async def seat_and_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """Give each browser a random cookie with its first page. Signing in replaces it with a token."""
    new = COOKIE not in request.cookies and not request.url.path.startswith(("/api/", "/static/"))
    request.state.cookie = secrets.token_urlsafe(32) if new else request.cookies.get(COOKIE, "")
    request.state.person = None
    response = _refusal_if_too_often(request) or await answer(request)
    # A cookie that another site's request left out is still in the browser, and must not be replaced.
    if new and request.method == "GET" and request.headers.get("sec-fetch-dest", "document") == "document":
        set_cookie(request, response, request.state.cookie)
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-cache" if request.url.path.startswith("/static/") else "no-store"
    return response


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


Here = Annotated[Site, Depends(_site)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def identify(request: Request, site: Here, bearer: _Bearer) -> Person | None:
    """Every route depends on this. It refuses what another site may have sent."""
    desk, cookie = site.desk, request.state.cookie
    if request.method not in ("GET", "HEAD"):
        _refuse_other_sites(request, desk.settings.review)
        given = request.headers.get("x-csrf-token", "").encode()
        if cookie and not bearer and not secrets.compare_digest(given, csrf_token(cookie).encode()):
            raise HTTPException(403, "The X-CSRF-Token header is missing or out of date. Load the page again.")
    if is_public(desk.settings.review) or accounts.exist(desk.store):
        token = bearer.credentials if bearer else cookie
        holder = accounts.holder_of(desk.store, token)
        person = holder and Person(*holder, seat=token, signed_in=True)
    else:
        _refuse_other_hosts(request)
        person = Person(getpass.getuser(), Role.OPERATOR, seat=cookie, signed_in=False)
    request.state.person = person
    return person


def _refuse_other_sites(request: Request, review: Review) -> None:
    """A browser says where a request comes from. Other programs say nothing, and cannot be tricked into one."""
    origin, fetched_from = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    ours = {review.url, *(f"{scheme}://{request.headers.get('host')}" for scheme in ("http", "https"))}
    if fetched_from != "same-origin" and (fetched_from or origin not in {None, *ours}):
        raise HTTPException(403, "This request came from another site.")


def _refuse_other_hosts(request: Request) -> None:
    """Any site can point its own name at 127.0.0.1, and a proxy makes any visitor look local."""
    if not is_loopback(request.url.hostname) or any(name in request.headers for name in _PROXY_HEADERS):
        raise HTTPException(403, "Without accounts, this app answers only as localhost, and not through a proxy.")


def _at_least(role: Role) -> Any:
    async def admit(person: Annotated[Person | None, Depends(identify)]) -> Person:
        if person is None:
            raise HTTPException(401, "Sign in first.", {"WWW-Authenticate": "Bearer"})
        if person.role < role:
            raise HTTPException(403, f"This is for the role {role.text}, and yours is {person.role.text}.")
        return person

    return Depends(admit)


VOLUNTEERS, EXPERTS, OPERATORS = map(_at_least, Role)
Volunteer = Annotated[Person, VOLUNTEERS]
Expert = Annotated[Person, EXPERTS]
Operator = Annotated[Person, OPERATORS]
_Name = Annotated[str, Path(max_length=200, pattern=LINE_PATTERN)]


async def _key(survey: _Name, object_id: _Name) -> Key:
    return Key(survey, object_id)


Named = Annotated[Key, Depends(_key)]
OBJECT = "/objects/{survey}/{object_id:path}"
