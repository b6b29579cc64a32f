"""`skysieve run`, with a bug for one kind of alert, and able to kill or freeze itself at a named point of its work.

Each line on standard input, such as `saved SIGSTOP`, sets one trap.
"""

import faulthandler
import os
import signal
import sys
import threading

from skysieve.broker.pipeline import Pipeline
from skysieve.broker.publisher import Publisher
from skysieve.broker.store import Store
from skysieve.cli import main
from tests.faults.alerts import POISONED

BATCH_POINTS = {
    "polled": (Store, "move_bookmarks"),
    "scored": (Store, "add_decisions"),
    "saved": (Store, "add_stamps"),
    "committed": (Store, "expire_stamps"),
}
PUBLISHER_POINTS = {"sending": (Publisher, "_values"), "sent": (Store, "dequeue")}
_traps = {}


def _before(owner, name, act):
    method = getattr(owner, name)

    def wrapped(*arguments, **keywords):
        act(*arguments)
        return method(*arguments, **keywords)

    setattr(owner, name, wrapped)


def _spring(point):
    if name := _traps.pop(point, None):
        signal.pthread_kill(threading.get_ident(), signal.Signals[name])


def _raise_if_poisoned(_, alerts, *__):
    if any(name.startswith(POISONED) for name in alerts.object_id):
        raise ArithmeticError("a planted bug")


def _set_traps():
    while line := os.read(sys.stdin.fileno(), 100):
        _traps.update([line.decode().split()])
    os.kill(os.getpid(), signal.SIGTERM)  # the run has ended


if __name__ == "__main__":
    for point, (owner, name) in (BATCH_POINTS | PUBLISHER_POINTS).items():
        _before(owner, name, lambda *_, point=point: _spring(point))
    _before(Pipeline, "judge", _raise_if_poisoned)
    threading.Thread(target=_set_traps, daemon=True).start()
    faulthandler.register(signal.SIGUSR1)
    main()
