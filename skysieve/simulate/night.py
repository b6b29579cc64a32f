"""A night of ZTF alerts from a made-up sky: mostly variable stars, asteroids and artefacts, and a few transients."""

import math
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from skysieve.simulate.layout import Record
from skysieve.simulate.packet import ztf_packet
from skysieve.simulate.records import detection, limit, pan_starrs_match

NIGHT_MJD = 61_000
SHARES = {"star": 0.44, "asteroid": 0.3, "artefact": 0.21, "agn": 0.03, "supernova": 0.014, "cv": 0.006}


class Galaxy(NamedTuple):
    ra_deg: float
    dec_deg: float
    radius_arcsec: float
    distance_modulus_mag: float


class Simulated(NamedTuple):
    kind: str
    object_id: str
    packet: bytes


class _Source(NamedTuple):
    flux: Callable[[float, int], float]
    """In units of magnitude 0, from the days before the alert and ZTF's filter number. It may be negative."""
    fields: Record


def simulate_night(count: int, hosts: Sequence[Galaxy], seed: int = 0, stamps: bool = True) -> Iterator[Simulated]:
    """Yield one alert for each of `count` objects, in time order. Supernovae go off in the galaxies given."""
    random = Random(seed)
    for number in range(count):
        (kind,) = random.choices(list(SHARES), list(SHARES.values()))
        source = _supernova(random, random.choice(hosts)) if kind == "supernova" else _MAKERS[kind](random)
        mjd, fid = NIGHT_MJD + 0.1 + 0.4 * number / count, random.choice((1, 2))
        visits = [(days + 0.04 * band, band) for days in range(28, 0, -2) for band in (2, 1) if random.random() < 0.7]
        history = [_visit(random, mjd - days, source.flux(days, band), band) for days, band in visits]
        flux = source.flux(0, fid)
        own: Record = {"magpsf": -2.5 * math.log10(abs(flux)), "isdiffpos": "t" if flux > 0 else "f", "fid": fid}
        object_id = f"SIM{seed % 100:02}{number:07}"
        yield Simulated(kind, object_id, ztf_packet(object_id, mjd, history, stamps=stamps, **own, **source.fields))


def _visit(random: Random, mjd: float, flux: float, fid: int) -> Record:
    limit_mag = random.gauss(20.4, 0.3)
    flux += random.gauss(0, _flux(limit_mag) / 5)
    if abs(flux) < _flux(limit_mag):
        return limit(mjd, limit_mag, fid=fid)
    return detection(mjd, -2.5 * math.log10(abs(flux)), fid=fid, diffmaglim=limit_mag, isdiffpos="ft"[flux > 0])


def _flux(mag: float) -> float:
    return math.pow(10, -0.4 * mag)


def _anywhere(random: Random) -> Record:
    return {"ra": random.uniform(0, 360), "dec": math.degrees(math.asin(random.uniform(-0.45, 0.98)))}


def _on_source(random: Random, mag: float, star_score: float) -> Record:
    shape = {"distnr": random.uniform(0, 0.4), "magnr": mag, "sharpnr": 0.02 if star_score > 0.5 else 0.3}
    return _anywhere(random) | shape | pan_starrs_match(1, shape["distnr"], mag, star_score, 0.7)


def _long_known(random: Random) -> Record:
    return {"ndethist": random.randint(200, 900), "jdstarthist": 2_458_300.8 + random.randint(0, 400)}


def _varying(random: Random, mag: float, star_score: float, period_days: float) -> _Source:
    phase, swing = random.choice((-1, 1)) * random.uniform(0.8, 2.3), random.uniform(0.15, 0.4) * _flux(mag)
    fields = _on_source(random, mag, star_score) | _long_known(random)
    return _Source(lambda days, _: swing * math.sin(phase - math.tau * days / period_days), fields)


def _once(random: Random, **fields: object) -> _Source:
    flux = _flux(random.uniform(17.5, 20.2))
    return _Source(lambda days, _: 0 if days else flux, _anywhere(random) | fields)


def _asteroid(random: Random) -> _Source:
    return _once(random, ssdistnr=random.uniform(0, 1.5), ssmagnr=19.0, ssnamenr=str(random.randint(1000, 600_000)))


def _artefact(random: Random) -> _Source:
    return _once(random, drb=random.random() ** 5 * 0.4, rb=random.uniform(0.1, 0.5), elong=random.uniform(1, 3))


def _cv(random: Random) -> _Source:
    quiet_mag, age_days = random.uniform(19, 21), random.uniform(0.5, 7)
    fields = _on_source(random, quiet_mag, 0.98)
    return _Source(lambda days, _: _flux(quiet_mag - 4 + 0.2 * (age_days - days)) * (days < age_days), fields)


def _supernova(random: Random, host: Galaxy) -> _Source:
    peak_mag, age_days = host.distance_modulus_mag + random.gauss(-18.3, 0.6), random.uniform(4, 28)
    offset_deg, angle = random.uniform(0.3, 1) * host.radius_arcsec / 3600, random.uniform(0, math.tau)

    def flux(days: float, fid: int) -> float:
        rise = max(age_days - days, 0) / (16 if fid == 1 else 19)
        return _flux(peak_mag) * rise**2 * math.exp(2 - 2 * rise)

    ra_deg = (host.ra_deg + offset_deg * math.sin(angle) / math.cos(math.radians(host.dec_deg))) % 360
    position = {"ra": ra_deg, "dec": host.dec_deg + offset_deg * math.cos(angle)}
    return _Source(
        flux, position | {"drb": random.uniform(0.9, 1)} | pan_starrs_match(1, offset_deg * 3600, 15, 0.02, 0.8)
    )


_MAKERS: dict[str, Callable[[Random], _Source]] = {
    "star": lambda random: _varying(random, random.uniform(14, 17.5), 0.99, random.uniform(0.3, 40)),
    "agn": lambda random: _varying(random, random.uniform(16.5, 17.5), 0.05, random.uniform(100, 400)),
    "asteroid": _asteroid,
    "artefact": _artefact,
    "cv": _cv,
}
