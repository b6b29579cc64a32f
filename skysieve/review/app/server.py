"""Puts the app together and serves it."""

import gc
import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from urllib.parse import urlencode

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from skysieve.base.errors import SkysieveError
from skysieve.broker.filters.shelf import sieve_in_force
from skysieve.broker.pipeline import BROKER_VERSION
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store, StoreError
from skysieve.review.app import accounts, api, api_people, pages
from skysieve.review.app.desk import Desk
from skysieve.review.app.guards import identify, is_public, seat_and_headers
from skysieve.review.app.objects import NotFoundError
from skysieve.review.app.rendering import TEMPLATES
from skysieve.review.app.site import Site

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 100_000


@contextmanager
def open_app(settings: Settings) -> Iterator[FastAPI]:
    with ExitStack() as stack:
        store = stack.enter_context(Store.existing(settings.store))
        writer = store if store.database.shared else stack.enter_context(Store.existing(settings.store))
        if is_public(settings.review) and not accounts.exist(store):
            raise SkysieveError(
                "Beyond this machine the app needs sign-in, and the store has no accounts. "
                "Make one with `skysieve review users add NAME --role operator`."
            )
        app = FastAPI(
            title="skysieve review",
            version=BROKER_VERSION,
            openapi_url="/api/openapi.json",
            docs_url=None,  # both of these load scripts from outside
            redoc_url=None,
            dependencies=[Depends(identify)],
            max_body_size=MAX_BODY_BYTES,
        )
        app.state.site = site = Site.at(Desk(settings, store, writer))
        app.middleware("http")(seat_and_headers)
        app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
        for router in (api_people.router, api.router, pages.router):
            app.include_router(router)
        for kind in (SkysieveError, HTTPException, RequestValidationError):
            app.add_exception_handler(kind, _explain)
        site.queue.draw_audits()
        yield app


def serve(settings: Settings, on_listening: Callable[[str], object]) -> None:
    host, port = settings.review.host, settings.review.port
    with open_app(settings) as app:
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise SkysieveError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
        with listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
            _warm_up(app.state.site)
            on_listening(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
            config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
            uvicorn.Server(config).run([listener])


def _warm_up(site: Site) -> None:
    """Load now what the first requests would wait for."""
    for name in TEMPLATES.list_templates():
        TEMPLATES.get_template(name)
    for key in site.queue.ranked(1):
        api.one_object(site, key)
    for ballot in site.ballots.values():
        ballot.warm_up()
    sieve_in_force(site.desk.writer)
    gc.freeze()  # or a request now and then waits 150 ms for a search of all that was imported


def _explain(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        # Without the value, which may be a password.
        first = error.errors()[0]
        status, detail = 422, f"{first['loc'][-1]!a}: {first['msg']}"
    elif isinstance(error, StoreError):
        logger.warning("%s", error)  # it names the store, which is not for visitors
        status, detail = 503, "The store cannot be used just now. The app's log says why."
    else:
        status, detail = 404 if isinstance(error, NotFoundError) else 400, str(error)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": detail}, status, headers)
    if status == HTTPStatus.UNAUTHORIZED:
        then = "?".join(filter(None, [request.scope["raw_path"].decode(), request.url.query]))
        return RedirectResponse(f"/sign-in?{urlencode({'then': then})}", 303)
    return pages.page(request, "error", status, title=HTTPStatus(status).phrase, detail=detail)
