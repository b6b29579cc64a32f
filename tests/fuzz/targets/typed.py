"""What people type: conditions, filter files, settings, searches and follow-up reports."""

import json
from functools import cache

from skysieve.base.errors import RecordError
from skysieve.broker.filters.conditions import clauses_of
from skysieve.broker.filters.file import read_filter_file
from skysieve.broker.follow_up import apply_record
from skysieve.broker.settings import Settings
from skysieve.review.app.search import search
from skysieve.simulate import ztf_packet
from tests.fuzz.mutations import mutated_text, mutated_tree
from tests.fuzz.targets.tables import written
from tests.offline import NOW_MJD, Bench

_COLUMNS = ["mag", "real", "route", "object_id", "n_detections", "late", "mjd", "top_class", "light_curve"]
_VALUES = [
    "1",
    "0.5",
    "-3",
    "1e308",
    "9" * 30,
    "'sn'",
    "'garbage'",
    "'%a_'",
    "'(a*)*'",
    "''",
    "NULL",
    "true",
    "$1",
    "*",
]
_SHAPES = [
    *(f"({{}} {mark} {{}})" for mark in ("+", "/", "%", "^", "<", "=", "AND", "OR", "LIKE", "IS DISTINCT FROM", "||")),
    *(f"{name}({{}})" for name in ("abs", "ln", "lower", "length", "in_watchlist", "credible_level", "NOT ", "-")),
    *(f"{name}({{}}, {{}})" for name in ("round", "pow", "least", "coalesce", "contains", "regexp_matches")),
    "{} BETWEEN {} AND {}", "{} IN ({}, {})", "CASE WHEN {} THEN {} ELSE {} END", "CASE {} WHEN {} THEN {} END",
    "{} IS NULL", "{} IS TRUE", "CAST({} AS DOUBLE)", "{}::VARCHAR", "{}::INTEGER[]", "(SELECT {})", "{}[{}]",
]  # fmt: skip
FILTER_FILE = """[filters.near]
where = "mag < 19 AND in_watchlist('mine')"
send = "first"
[watchlists.mine]
file = "mine.csv"
radius_arcsec = 2.0
[regions.waves]
notices = true
days = 3
"""
SETTINGS = """store = "a.db"
surveys = ["ztf"]
[output]
format = "json"
[ztf]
topics = ["ztf_{date}_programid1"]
[rubin]
schemas = "folder"
[review]
port = 8465
url = "https://review.invalid"
"""
SEARCHES = ["150.0 30.0 5", "10:00:00.0 +30:00:00", "10h00m00s -30d00m00s 20", "ztf:ZTF26", "#tag"]
REPORT = {
    "survey": "ztf",
    "object_id": "ZTF26aaaaaaa",
    "photometry": [{"mjd": 61_001.1, "band": "g", "mag": 18.2, "mag_err": 0.05, "is_limit": False}],
    "spectral_type": "SN Ia",
    "spectrum_mjd": 61_002.0,
}


def _expression(random, depth):
    if depth == 0 or random.random() < 0.3:
        return random.choice(random.choice([_COLUMNS, _VALUES]))
    shape = random.choice(_SHAPES)
    return shape.format(*(_expression(random, depth - 1) for _ in range(shape.count("{}"))))


def condition(random):
    text = f"{_expression(random, random.randint(1, 4))} {random.choice(['> 1', 'IS NOT NULL', ''])}"
    return mutated_text(random, text, [*"();,'", "--", "NOT", "UNION", "FROM"]) if random.random() < 0.3 else text


def _toml_like(sample):
    return lambda random: mutated_text(random, sample, [*'[]{}=."~', "~nobody0", "\\u0000", "inf"]).encode()


def read_filters(content):
    written(b"ra_deg,dec\n1,2\n", "mine.csv")
    return not read_filter_file(written(content, "filters.toml")).names("fault")


@cache
def _bench():
    bench = Bench()
    bench.feed(ztf_packet())
    return bench


def read_report(record):
    """It is undone afterwards, so that no input depends on those before."""
    store, pipeline = _bench().store, _bench().worker.pipeline
    try:
        with store.transaction():
            apply_record(store, pipeline, NOW_MJD, record)
            raise _UndoError
    except (_UndoError, RecordError) as ending:
        return isinstance(ending, _UndoError)


class _UndoError(Exception):
    pass


TARGETS = {
    "conditions": (condition, lambda text: bool(clauses_of(text))),
    "filter-files": (_toml_like(FILTER_FILE), read_filters),
    "settings": (_toml_like(SETTINGS), lambda content: bool(Settings.load(written(content, "settings.toml")))),
    "searches": (
        lambda random: mutated_text(random, random.choice(SEARCHES), ":hdms+-, ")[:200],
        lambda text: search(_bench().store, text) is not None,
    ),
    "reports": (lambda random: json.dumps(mutated_tree(random, REPORT)).encode(), read_report),
}
