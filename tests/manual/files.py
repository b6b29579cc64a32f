"""The files that the manual's examples take their reader to have."""

import io
import json
import shutil
import tarfile

import pandas as pd

from skysieve.broker.people import verdicts
from skysieve.broker.settings import Thresholds
from skysieve.classifiers.model_file import SHIPPED_MODELS
from skysieve.schemas.vocabulary import Verdict
from skysieve.simulate import detection, limit, ztf_packet
from skysieve.simulate.night import Galaxy, simulate_night
from tests.offline import Bench, skysieve
from tests.stars import rr_lyrae, star_table
from tests.surveys import MJD, atlas_record, rubin_packet

_HISTORY = [limit(60_994.3, 20.4), detection(60_998.3, 19.2)]
_POSITION = "name,ra_deg,dec_deg\nmine,150.0,30.0\n"
_ANSWERS = [(subject, voter, "ab"[subject % 2]) for subject in range(6) for voter in ("ada", "bo", "cy")]
_VOTES = "subject,voter,answer\n" + "".join(f"{subject},{voter},{answer}\n" for subject, voter, answer in _ANSWERS)
_FORCED = "###MJD uJy duJy F err RA Dec\n" + "".join(f"{MJD + day} 200 10 o 0 150.0 40.0\n" for day in (0, 0.01, 2))
_TEXTS = {
    "agn.csv": _POSITION,
    "positions.csv": _POSITION,
    "my-galaxies.csv": _POSITION,
    "objects.csv": _POSITION.replace("name", "id"),
    "photometry.csv": "id,mjd,mag\nmine,61000.3,19\nmine,61003.3,18.5\n",
    "mine.csv": "mjd,band,mag\n61001.2,g,18.3\n",
    "votes.csv": _VOTES,
    "marks.csv": "subject,voter,x1,y1,x2,y2\n1,ada,1,1,9,9\n1,bo,1,2,9,9\n1,cy,2,1,9,9\n",
    "atlas.json": json.dumps(atlas_record(id=1000005291314656200)),
    **dict.fromkeys(["job01088.txt", "2018gv.c.lc.txt", "2018gv.o.lc.txt"], _FORCED),
}


def first_night():
    """Among others, ZTF26aaaaaaa is a supernova and ZTF26aaaaaab is bogus."""
    others = simulate_night(30, [Galaxy(150, 30, 20, 35)], seed=1)
    named = ztf_packet(history=_HISTORY, stamps=True), ztf_packet("ZTF26aaaaaab", ra=10, drb=0.01, rb=0.1)
    return [*(each.packet for each in others), *named]


def second_night():
    return [ztf_packet(mjd=61_001.3, history=[*_HISTORY, detection(61_000.3, 18.5)], magpsf=17.5, stamps=True)]


def write_all(folder):
    for name in ("rubin", "curves", "more", "models", "candidate"):
        (folder / name).mkdir()
    for name, text in _TEXTS.items():
        (folder / name).write_text(text)
    (folder / "rubin/alert.bin").write_bytes(rubin_packet())
    with tarfile.open(folder / "night.tar.gz", "w:gz", compresslevel=1) as night:
        for number, packet in enumerate(first_night()):
            member = tarfile.TarInfo(f"{number}.avro")
            member.size = len(packet)
            night.addfile(member, io.BytesIO(packet))
    skysieve("score", folder / "night.tar.gz", "--out", folder / "scored.parquet")
    for name in ("curves", "more"):
        star_table("star", rr_lyrae, 0.55, count=60, span_days=200).to_csv(folder / name / "star.csv", index=False)
    for path in SHIPPED_MODELS.glob("ztf.*"):
        shutil.copy(path, folder / "candidate")
    _zooniverse_export().to_csv(folder / "classifications.csv", index=False)


def give_verdicts(store):
    """Enough to retrain on."""
    bench = Bench(path=store)
    bench.feed(*(ztf_packet(f"ZTF26b{each}", ra=140 + each / 100, rb=0.2 + each % 2 * 0.7) for each in range(80)))
    with bench.store:
        for each in range(80):
            verdict = Verdict.GOOD if each % 2 else Verdict.GARBAGE
            verdicts.give(bench.store, "ztf", f"ZTF26b{each}", verdict, "ada", Thresholds())


def _zooniverse_export():
    return pd.DataFrame(
        {
            "classification_id": number,
            "user_name": voter,
            "workflow_id": 1,
            "created_at": f"2025-11-21 12:00:{number:02} UTC",
            "annotations": json.dumps([{"task": "T0", "value": answer}]),
            "subject_ids": subject,
        }
        for number, (subject, voter, answer) in enumerate(_ANSWERS)
    )
