"""Records that could not be scored: listing them, and trying them again after a fix."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from skysieve.base.arrays import until_full
from skysieve.base.errors import SkysieveError
from skysieve.broker.follow_up import apply_record
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
from skysieve.broker.store.database import storable
from skysieve.broker.streaming.intake import apply_singly
from skysieve.broker.surveys import SURVEYS, decoder
from skysieve.broker.topics import FOLLOW_UP_TOPIC
from skysieve.broker.worker import Committed, Worker, accounting
from skysieve.consumers.adapter import MAX_BATCH_BYTES, Decoder
from skysieve.schemas.alerts import DeadLetter

_PAGE = 1000
_LISTING = "SELECT id, survey, received_unix_s, origin, cause, length(payload) FROM dead_letters"


class Listed(NamedTuple):
    id: int
    survey: str
    received_unix_s: float
    origin: str
    cause: str
    size_bytes: int


def newest(store: Store, count: int) -> list[Listed]:
    return [Listed(*row) for row in store.database.rows(f"{_LISTING} ORDER BY id DESC LIMIT ?", count)]


def named(store: Store, ids: Sequence[int]) -> list[Listed]:
    letters = [Listed(*row) for row in store.database.rows(f"{_LISTING} WHERE id = ANY(?) ORDER BY id", [*ids])]
    if absent := set(ids) - {each.id for each in letters}:
        raise SkysieveError(f"There is no dead letter {min(absent)}. `skysieve dead-letters list` gives their ids.")
    return letters


def _all_pages(store: Store) -> Iterator[list[Listed]]:
    query, last_id = f"{_LISTING} WHERE id > ? ORDER BY id LIMIT ?", 0
    while page := [Listed(*row) for row in store.database.rows(query, last_id, _PAGE)]:
        yield page
        last_id = page[-1].id


def _batches(pages: Iterable[list[Listed]]) -> Iterator[list[Listed]]:
    """Split pages so that the payloads of each part fit in a batch."""
    for page in pages:
        while page:
            fitting = until_full(np.array([each.size_bytes for each in page]), MAX_BATCH_BYTES).sum()
            yield page[:fitting]
            page = page[fitting:]


def payloads(store: Store, letters: Sequence[Listed]) -> list[bytes]:
    query = "SELECT id, payload FROM dead_letters WHERE id = ANY(?)"
    found = dict(store.database.rows(query, [each.id for each in letters]))
    return [found.get(each.id, b"") for each in letters]


def replay(worker: Worker, settings: Settings, ids: Sequence[int], now_mjd: float) -> Counter[str]:
    """Take in those that now can be, as newly received records. The rest stay, with their present causes."""
    from skysieve.broker.filters import notices

    def stream_of(letter: Listed) -> str:
        is_report = letter.origin.startswith(f"{settings.output.prefix}.{FOLLOW_UP_TOPIC}[")
        return FOLLOW_UP_TOPIC if is_report else letter.survey

    tally = Counter({"taken in": 0, "still refused": 0})
    singly: dict[str, Callable[[bytes], None]] = {
        FOLLOW_UP_TOPIC: partial(apply_record, worker.store, worker.pipeline, now_mjd),
        notices.STREAM: partial(notices.apply_notice, worker),
    }
    for batch in _batches([named(worker.store, ids)] if ids else _all_pages(worker.store)):
        for stream, group in groupby(batch, stream_of):
            refused = len(letters := list(group))
            if stream in singly:
                refused = worker.store.atomically(partial(_replay_singly, worker.store, singly[stream], letters))
            elif stream in SURVEYS:
                refused = _replay_alerts(worker, decoder(stream, settings), letters, now_mjd)
            tally.update({"taken in": len(letters) - refused, "still refused": refused})
    return tally


def _replay_singly(store: Store, apply: Callable[[bytes], None], letters: list[Listed]) -> int:
    refused = apply_singly(store, apply, payloads(store, letters), _named_by_id(letters))
    _keep_only(store, letters, refused)
    return len(refused)


def _replay_alerts(worker: Worker, decoder: Decoder, letters: list[Listed], now_mjd: float) -> int:
    batch = decoder.packets(payloads(worker.store, letters), _named_by_id(letters), now_mjd)

    def account(done: Committed) -> None:
        _keep_only(worker.store, letters, done.dead_letters)
        counts = accounting(batch, done)
        survey = batch.alerts.survey.name
        counts[f"received/{survey}"] -= counts.pop(f"outcome/{survey}/dead_letter")
        worker.store.count(counts)

    return len({each.origin for each in worker.transact(batch, None, lambda: None, account).dead_letters})


def _named_by_id(letters: list[Listed]) -> Callable[[int, str], DeadLetter]:
    return lambda index, cause: DeadLetter(str(letters[index].id), cause, b"")


def _keep_only(store: Store, letters: list[Listed], refused: list[DeadLetter]) -> None:
    causes = {int(each.origin): storable(each.cause) for each in refused}
    store.database.run(
        "DELETE FROM dead_letters WHERE id = ANY(?)", [each.id for each in letters if each.id not in causes]
    )
    store.database.run_each("UPDATE dead_letters SET cause = ? WHERE id = ?", zip(causes.values(), causes, strict=True))
