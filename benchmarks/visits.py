"""Every page and call of the review app, over HTTP, in the server's processor time."""

import time
from collections import defaultdict

import numpy as np
import psutil
import requests

from benchmarks.furnished import CROWDED_DEG, FOLLOWED, old_name
from benchmarks.rows import Cost
from skysieve.review.app.guards import COOKIE
from tests.browser import reviewing

ROUNDS = 7
_OBJECT = f"/objects/ztf/{FOLLOWED}"
_CONE = "/search?q={}+{}+3600".format(*CROWDED_DEG)
_READ = {
    "Tonight": ("/", "/api/tonight"),
    "Queue": ("/queue", "/api/queue/next"),
    "Queue, by learning": ("/queue?order=learning", "/api/queue"),
    "Object": (_OBJECT, f"/api{_OBJECT}"),
    "Search by name": ("/search?q=ztf20000", "/api/search?q=ztf20000"),
    "Search by tag": ("/search?q=%23dismissed", "/api/search?q=%23dismissed"),
    "Search in the crowded field": (_CONE, f"/api{_CONE}"),
    "Garbage": ("/garbage", "/api/garbage", "/api/audit"),
    "Outliers": ("/outliers", "/api/outliers"),
    "Mark": ("/mark", f"{_OBJECT}/mark", "/api/marks/next"),
    "Classify": ("/classify", "/classify/variables", "/api/tasks/transients/subjects/ztf/ZTF200000001"),
    "Guide, People, API, Sign in": ("/guide", "/people", "/api", "/sign-in", "/api/people", "/api/openapi.json"),
}
_BOX = {"east_arcsec": 3, "north_arcsec": 2, "width_arcsec": 8, "height_arcsec": 8}


class Visitor:
    def __init__(self, address):
        self._address, self._session = address, requests.Session()
        self._session.trust_env = False
        (app,) = (each for each in psutil.Process().children() if "review" in each.cmdline())
        self._cpu_clock = ~app.pid << 3 | 2  # Linux's clock_getcpuclockid, which is finer than psutil's ticks
        self.costs = defaultdict(lambda: defaultdict(list))
        """By row, and then by request."""

    def cpu_s(self):
        return time.clock_gettime(self._cpu_clock)

    def ask(self, row, method, path, body=None, kind=None):
        wall_s, cpu_s = time.perf_counter(), self.cpu_s()
        reply = self._session.request(method, self._address + path, json=body)
        self.costs[row][kind or (method, path)].append((time.perf_counter() - wall_s, self.cpu_s() - cpu_s))
        reply.raise_for_status()
        self._session.cookies.clear()
        return reply

    def read(self):
        for row, paths in _READ.items():
            for path in paths:
                self.ask(row, "GET", path)

    def write(self, number):
        row = "Verdict, and its undoing"
        given = self.ask(row, "POST", f"/api{_OBJECT}/verdicts", {"verdict": "good"}).json()
        self.ask(row, "DELETE", f"/api/verdicts/{given['id']}", kind="undo")
        row = "Restore, mark, note and tag"
        self.ask(row, "POST", f"/api/objects/ztf/{old_name(10 * number)}/restore", kind="restore")
        self.ask(row, "PUT", f"/api{_OBJECT}/marks", {"host": _BOX | {"east_arcsec": 3 * number}})
        self.ask(row, "POST", f"/api{_OBJECT}/notes", {"kind": "comment", "text": "Rising."})
        (note,) = self.ask("Object", "GET", f"/api{_OBJECT}").json()["notes"]
        self.ask(row, "DELETE", f"/api/notes/{note['id']}", kind="remove")
        self.ask(
            row, "POST", "/api/tags", {"subjects": [f"ztf/{old_name(n)}" for n in range(400)], "text": f"{number}"}
        )
        subject = self.ask("Classify", "GET", "/api/tasks/transients/next").json()["subject"]
        self.ask("Vote", "POST", "/api/tasks/transients/votes", {"subject": subject, "answer": "good"})

    def use_accounts(self):
        row, login = "Accounts and signing in", {"name": "ada", "password": "a long enough password"}
        self.ask(row, "POST", "/api/people", login | {"role": "operator"})
        token = self.ask(row, "POST", "/api/session", login).cookies[COOKIE]
        self._session.headers["Authorization"] = f"Bearer {token}"
        self.ask(row, "POST", "/api/people", login | {"name": "bob", "role": "expert"})
        self.ask(row, "DELETE", "/api/people/bob")
        self.ask(row, "DELETE", "/api/session")


def visit(store):
    """Return by row the median cost of its dearest request, and what the first requests after a start cost."""
    start_s = time.perf_counter()
    with reviewing(store) as address:
        visitor = Visitor(address)
        firsts = {"Starting": Cost(time.perf_counter() - start_s, visitor.cpu_s())}
        for number in range(ROUNDS):
            visitor.read()
            visitor.write(number)
        first = {row: [costs[0] for costs in by_request.values()] for row, by_request in visitor.costs.items()}
        visitor.use_accounts()
    firsts["The first page"] = Cost(*first["Tonight"][0])
    firsts["The dearest first request"] = _dearest(cost for costs in first.values() for cost in costs)
    return firsts | {
        row: _dearest(np.median(costs, axis=0) for costs in by_request.values())
        for row, by_request in visitor.costs.items()
    }


def _dearest(costs):
    return Cost(*max(costs, key=lambda cost: cost[1]))
