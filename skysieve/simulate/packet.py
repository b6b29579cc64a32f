"""One ZTF packet made to order."""

from collections.abc import Iterable
from typing import Any

from skysieve.simulate import layout, records
from skysieve.simulate.container import container, encode_forced, encode_previous
from skysieve.simulate.layout import Record
from skysieve.simulate.stamps import stamps_for

_CANDIDATE_FIELDS = {field["name"] for field in layout.CANDIDATE["fields"]}


def ztf_packet(
    object_id: str = "ZTF26aaaaaaa",
    mjd: float = 61000.3,
    history: Iterable[Record] = (),
    forced: Iterable[Record] = (),
    stamps: bool = False,
    **candidate_overrides: Any,
) -> bytes:
    """Return a packet: by default a clean first detection at r = 18.5, on empty sky far from the Milky Way.

    `mjd` is at mid-exposure. `history` holds `detection` and `limit` entries, and `forced` holds `forced_point` ones.
    Other keywords set fields of `candidate`, such as `ra`, `dec`, `magpsf`, `fid` or `drb`, to any value, valid or not.
    Unless set, `ndethist` and `jdstarthist` follow the history, and each `candid` follows the object and the time:
    an alert keeps its id when it comes back as a `detection`.
    """
    if unknown := sorted(candidate_overrides.keys() - _CANDIDATE_FIELDS):
        raise TypeError(f"A ZTF candidate has no fields named {unknown}.")
    where = object_id, candidate_overrides.get("ra", 150.0), candidate_overrides.get("dec", 30.0)
    history = [records.located(entry, *where) if "magpsf" in entry else entry for entry in history]
    mag = candidate_overrides.get("magpsf", 18.5)
    detected = records.detection(mjd, mag if 0 < mag < 40 else 18.5)
    earlier_jds = [entry["jd"] for entry in history if "magpsf" in entry]
    candidate = records.candidate(records.located(detected, *where), earlier_jds) | candidate_overrides
    return container(
        object_id,
        candidate,
        [encode_previous(entry) for entry in history],
        [encode_forced(records.located(entry, *where)) for entry in forced],
        stamps_for(candidate) if stamps else None,
    )
