"""How people spell the names of columns, and units."""

import re
from functools import lru_cache

ARCSEC_PER = {"mas": 1e-3, "arcsec": 1.0, "arcmin": 60.0, "deg": 3600.0, "h": 54_000.0, "rad": 206_264.80624709636}
DAYS_PER = {"s": 1 / 86_400, "min": 1 / 1440, "h": 1 / 24, "d": 1.0, "yr": 365.25}
SEXAGESIMAL = ("hms", "dms")

_SPELLINGS = {
    "arcsec": ["arcsecs", "arcsecond", "arcseconds", "asec", '"', "''", "\u2033", "\u201d"],
    "arcmin": ["arcmins", "arcminute", "arcminutes", "amin", "'", "\u2032", "\u2019"],
    "deg": ["degs", "degree", "degrees", "°", "º"],
    "rad": ["radian", "radians"],
    "h": ["hr", "hrs", "hour", "hours", "hourangle"],
    "hms": ["h:m:s", "hh:mm:ss", "hh:mm:sss", "hh:mm:ssss", "hhmmss"],
    "dms": ["d:m:s", "dd:mm:ss", "dd:mm:sss", "dd:mm:ssss", "ddmmss"],
    "s": ["sec", "seconds"],
    "min": ["minutes"],
    "d": ["day", "days"],
    "yr": ["year", "years"],
    "mas": [],
}
_UNITS = {spelling: unit for unit, others in _SPELLINGS.items() for spelling in (unit, *others)}
_NOTES = {
    "j2000",
    "j20000",
    "2000",
    "icrs",
    "fk5",
    "decimal",
    "utc",
    "ut",
    "ab",
    "mag",
    "abmag",
    "px",
    "pix",
    "pixel",
    "pixels",
}
"""These may follow a name without changing what the column holds."""
_ID_NAMES = (
    r"name$|^(o|cand|main|asassn)?id$|^designation$"
    r"|^(obj|object|source|star|target|tic|kic|subject|voter|user|worker|volunteer)(ids?)?$"
)
_OTHER_UNITS = {"mjd", "jd", "hjd", "bjd", "jy", "mjy", "ujy", "njy", "k", "km/s", "mas/yr", "pc", "kpc", "mpc", "%"}


@lru_cache(1024)
def plain(name: str) -> str:
    return re.sub(r"[\s_.#()\[\]{}?!*`\u00bf\u2010-\u2014\uff1f-]", "", name).strip(":;,=").casefold()


@lru_cache(1024)
def names_ids(column: str) -> bool:
    return bool(re.search(_ID_NAMES, without_notes(column)) or re.search(r"(?i:[\W_]ids?)\W*$|[a-z]I[dD]$", column))


def unit_named(text: str) -> str | None:
    """Return our spelling of a unit of angle or time."""
    return _UNITS.get(plain(text)) or _UNITS.get(plain(text).strip('"'))


def looks_like_unit(cell: str) -> bool:
    return bool(unit_named(cell) or plain(cell) in _NOTES | _OTHER_UNITS or re.fullmatch(r"\[.*\]|\(.*\)", cell))


@lru_cache(1024)
def stem_and_unit(column: str) -> tuple[str, str | None]:
    """Take notes and one unit off the end of a name: `R.A. (J2000) [hours]` gives `ra` and `h`."""
    column = re.sub(r"(?i)^(ra|dec?)(hms|dms|hours|h)$", r"\1_\2", column)
    words, unit = re.findall(r"[^\s_,/()\[\]]+", column[:200]), None
    while len(words) > 1 and (plain(words[-1]) in _NOTES or (unit is None and unit_named(words[-1]))):
        unit = unit_named(words.pop()) or unit
    return plain("".join(words)), unit


@lru_cache(1024)
def without_notes(column: str) -> str:
    """Return the plain name less any notes in brackets: `Mag (AB)` gives `mag`, but `g_mag` keeps its ending."""
    return plain(re.sub(r"[(\[][^()\[\]]*[)\]]", lambda note: "" if plain(note[0]) in _NOTES else note[0], column))
