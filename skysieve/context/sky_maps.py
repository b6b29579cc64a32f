"""Reads MOCs, HEALPix probability maps and gravitational-wave notices, all into one form."""

import base64
import io
import json
import math
import re
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from skysieve.base.arrays import Columns, Floats, Ints, take_rows
from skysieve.base.errors import SkysieveError, first_fault
from skysieve.base.fits import checked_fits
from skysieve.base.tables.reading import unpacked
from skysieve.base.units import mjd_from_unix_s

ORDER = 29
"""Of the nested HEALPix pixels in which cells begin and end: the finest that 64 bits can number."""
MAX_LEVEL = 0.999
"""The cells outside this credible region are most of a map, and are not kept."""
_SHARES = ("denser", "level", "distance_mpc", "distance_err_mpc")
_DAMAGED = (ValueError, OSError, EOFError, LookupError, TypeError, zlib.error, zipfile.BadZipFile)


@dataclass(frozen=True)
class SkyMap:
    name: str
    cells: Columns
    """In order of `start`, which with `stop` bounds a cell's pixels. `denser` is the probability in denser cells, and
    `level` adds those as dense. A MOC has neither these nor distances. A retraction has no cells."""
    event_mjd: float = math.nan
    issued_mjd: float = 0.0
    """Of the maps of one name, the last issued stands."""
    significant: bool = True

    @property
    def mock(self) -> bool:
        return bool(re.match(r"[MT]S\d{6}", self.name))

    def withdrawn(self) -> Self:
        return replace(self, cells=_cells(np.empty((0, 2), np.int64)))

    def to_bytes(self) -> bytes:
        about, file = {name: value for name, value in vars(self).items() if name != "cells"}, io.BytesIO()
        pq.write_table(pa.table(self.cells, metadata={"about": json.dumps(about)}), file, use_dictionary=False)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        table = pq.ParquetFile(pa.BufferReader(content)).read()
        cells = {name: table[name].to_numpy() for name in table.column_names}
        return cls(cells=cells, **json.loads(table.schema.metadata[b"about"]))


class _Event(BaseModel):
    time: AwareDatetime
    significant: bool = True
    skymap: str


class _Notice(BaseModel):
    alert_type: Literal["EARLYWARNING", "PRELIMINARY", "INITIAL", "UPDATE", "RETRACTION"]
    superevent_id: str = Field(pattern=r"^\w{1,40}$")
    time_created: AwareDatetime
    event: _Event | None = None


def read_sky_map(path: Path) -> SkyMap:
    """Read a notice in JSON, a probability map in FITS, or a MOC in FITS, JSON or text."""
    name = re.sub(r"(\.(multiorder|moc|fits?|json|txt|gz|zip))+(,\d+)?$", "", path.name, flags=re.IGNORECASE)
    try:
        content = unpacked(path)
        if content.startswith(b"SIMPLE  ="):
            return _from_fits(name, content)
        text = content.decode(json.detect_encoding(content)).strip()
        return _from_notice(text) if '"superevent_id"' in text else SkyMap(name, _moc_cells(text))
    except _DAMAGED as error:
        raise SkysieveError(f"Cannot read {path} as a sky map, a MOC or a notice: {_cause(error)}.") from error


def read_notice(content: bytes) -> SkyMap:
    """Read a notice of the LIGO-Virgo-KAGRA network, as GCN sends it."""
    try:
        return _from_notice(content)
    except _DAMAGED as error:
        raise SkysieveError(f"not a gravitational-wave notice: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return first_fault(error, "the notice")
    return (getattr(error, "strerror", None) or str(error)).strip().rstrip(".")[:300]


def _from_notice(content: str | bytes) -> SkyMap:
    notice = _Notice.model_validate_json(content)
    bare = SkyMap(notice.superevent_id, {}, issued_mjd=mjd_from_unix_s(notice.time_created.timestamp()))
    if notice.alert_type == "RETRACTION":
        return bare.withdrawn()
    if (event := notice.event) is None:
        raise ValueError("event: only a retraction may have none")
    cells = _from_fits(bare.name, base64.b64decode(event.skymap)).cells
    return replace(bare, cells=cells, event_mjd=mjd_from_unix_s(event.time.timestamp()), significant=event.significant)


def _from_fits(name: str, content: bytes) -> SkyMap:
    from astropy.io import fits

    with checked_fits(content) as checked, fits.open(checked) as file:
        if len(file) < 2 or not isinstance(file[1], fits.BinTableHDU):
            raise ValueError("it holds no table")
        header = {key: file[1].header[key] for key in ("COORDSYS", "ORDERING", "MJD-OBS") if key in file[1].header}
        columns = {each.upper(): np.asarray(file[1].data[each]).ravel() for each in file[1].data.names}
    if any(map(np.iscomplexobj, columns.values())):
        raise ValueError("it holds complex numbers")
    if (frame := str(header.get("COORDSYS", "C"))).upper() not in ("C", "Q", "ICRS", "CELESTIAL", "EQUATORIAL"):
        raise ValueError(f"its COORDSYS is {frame!r}, and only equatorial coordinates are read")
    is_moc = columns.keys() <= {"UNIQ", "RANGE", "NPIX"}
    cells = _moc_cells(content) if is_moc else _probability_cells(columns, header)
    return SkyMap(name, cells, float(header.get("MJD-OBS", math.nan)))


def _moc_cells(content: str | bytes) -> Columns:
    from mocpy import MOC

    if isinstance(content, bytes):
        moc = MOC.from_fits(io.BytesIO(content))
    else:
        moc = MOC.from_string(content, "json" if content.startswith("{") else "ascii")
    if moc.empty():
        raise ValueError("it covers no sky")
    if (bounds := moc.to_depth29_ranges).max() > 12 * 4**ORDER or (bounds[:, 0] >= bounds[:, 1]).any():
        raise ValueError("it holds numbers of no cell")
    return _cells(bounds.astype(np.int64))


def _cells(bounds: Ints, **known: Floats) -> Columns:
    unknown = np.full(len(bounds), np.nan)
    shares = {name: known.get(name, unknown).astype(np.float32) for name in _SHARES}
    return take_rows({"start": bounds[:, 0], "stop": bounds[:, 1], **shares}, np.argsort(bounds[:, 0]))


def _probability_cells(columns: Columns, header: Any) -> Columns:
    if (column := next((name for name in ("PROBDENSITY", "PROB", "PROBABILITY") if name in columns), None)) is None:
        raise ValueError(f"it needs a column PROBDENSITY or PROB, and has {', '.join(columns)}")
    values = columns[column].astype(np.float64)
    rows = np.flatnonzero(values > 0)
    order, pixel = _pixels(columns, header, rows, len(values))
    size = 4 ** (ORDER - order)
    density = values[rows] if column == "PROBDENSITY" else values[rows] / size
    if not len(rows) or not np.isfinite(total := (density * size).sum()):
        raise ValueError(f"its column {column} holds no probability")
    densest = np.argsort(-density, kind="stable")
    summed, rising = np.append(0, np.cumsum((density * size)[densest])) / total, -density[densest]
    denser, level = (summed[np.searchsorted(rising, rising, side)] for side in ("left", "right"))
    kept = densest[denser < MAX_LEVEL]
    known = {"denser": denser[: len(kept)], "level": level[: len(kept)]}
    if columns.keys() >= {"DISTMU", "DISTSIGMA"}:
        known |= _distances(*(columns[name][rows[kept]].astype(np.float64) for name in ("DISTMU", "DISTSIGMA")))
    return _cells(np.column_stack([pixel, pixel + 1])[kept] * size[kept, None], **known)


def _pixels(columns: Columns, header: Any, rows: Ints, count: int) -> tuple[Ints, Ints]:
    """Return the order and the nested index of these rows."""
    from astropy_healpix import HEALPix, npix_to_nside, nside_to_level

    if "UNIQ" in columns:
        uniq = columns["UNIQ"][rows].astype(np.int64)
        if (uniq < 4).any() or (uniq >= 16 * 4**ORDER).any():
            raise ValueError("its column UNIQ holds numbers of no cell")
        order = np.searchsorted(4 * 4 ** np.arange(ORDER + 1), uniq, "right") - 1
        return order, uniq - 4 * 4**order
    if (ordering := header.get("ORDERING")) not in ("RING", "NESTED"):
        raise ValueError(f"its ORDERING is {ordering!r}, and should be NUNIQ, NESTED or RING")
    nside = int(npix_to_nside(count))
    return np.full(len(rows), nside_to_level(nside)), rows if ordering == "NESTED" else HEALPix(nside).ring_to_nested(
        rows
    )


def _distances(mu_mpc: Floats, sigma_mpc: Floats) -> dict[str, Floats]:
    """Return the mean and spread of a distance r whose density is r^2 times a Gaussian (Singer et al. 2016)."""
    from scipy.special import erfcx

    with np.errstate(all="ignore"):
        z = mu_mpc / sigma_mpc
        z[~np.isfinite(z) | (z < -20)] = np.nan  # such cells say nothing about distance
        moments = [np.ones(len(z)), z + np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))]
        for power in (2, 3, 4):
            moments.append(z * moments[-1] + (power - 1) * moments[-2])
        mean, square = moments[3] / moments[2], moments[4] / moments[2]
        return {"distance_mpc": mean * sigma_mpc, "distance_err_mpc": np.sqrt(square - mean**2) * sigma_mpc}
