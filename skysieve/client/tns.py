"""Drafts a discovery report for the Transient Name Server. Nothing here sends one: a report is public, and final."""

from typing import Any, NamedTuple

from skysieve.base.errors import SkysieveError
from skysieve.base.units import JD_AT_MJD_0, utc_from_mjd
from skysieve.client.alert import Alert
from skysieve.client.photometry import Point, one_per_exposure

_AB_MAG, _POSSIBLE_SUPERNOVA, _OTHER = "1", 1, 0
_SAME_EXPOSURE_DAYS = 1e-5


class _Ids(NamedTuple):
    source: int | None
    instrument: int | None
    filters: dict[str, int]
    name_prefix: str = ""


_IDS = {
    "ztf": _Ids(48, 196, dict(g=110, r=111, i=112)),
    "rubin": _Ids(165, 287, dict(u=160, g=161, r=162, i=163, z=164, y=165), "LSST-P-DO-"),
    "atlas": _Ids(None, None, dict(c=71, o=72)),  # each of its telescopes has an id, and messages do not say which
}


def draft_report(
    alert: Alert, reporter: str, group_id: int, source_id: int | None = None, instrument_id: int | None = None
) -> dict[str, Any]:
    """Return what `bulk-report` of TNS 2.0 takes as `data`: the discovery, the newest point and the last limit."""
    if alert.route in ("garbage", "solar-system"):
        raise SkysieveError(f"{alert.object_id} is not a transient to report. It is {alert.route}: {alert.reason}")
    if (ids := _IDS.get(alert.survey)) is None:
        raise SkysieveError(f"TNS's ids for the filters of the survey {alert.survey} are not known.")
    source_id, instrument_id = source_id or ids.source, instrument_id or ids.instrument
    if source_id is None or instrument_id is None:
        raise SkysieveError(f"For {alert.survey}, give TNS's ids with --source-id and --instrument-id.")
    points = [point for point in one_per_exposure(alert) if point.kind != "follow_up" and point.band in ids.filters]
    episode_mjd = alert.first_detection_mjd - _SAME_EXPOSURE_DAYS
    if not (seen := [point for point in points if point.mag is not None and point.mjd >= episode_mjd]):
        raise SkysieveError(f"{alert.object_id} has no positive detection to report.")
    unseen = [point for point in points if not point.detected and point.limit_mag and point.mjd < seen[0].mjd]

    def observed(point: Point, **mags: float | None) -> dict[str, Any]:
        return {
            "obsdate": round(point.mjd + JD_AT_MJD_0, 6),
            **{name: round(mag, 3) for name, mag in mags.items() if mag is not None},
            "flux_unitid": _AB_MAG,
            "filterid": ids.filters[point.band],
            "instrumentid": instrument_id,
        }

    ends = [observed(point, flux=point.mag, flux_error=point.mag_err) for point in dict.fromkeys([seen[0], seen[-1]])]
    host = {"host_name": alert.host_name, "host_redshift": alert.redshift_kind == "measured" and alert.redshift}
    report = {
        "ra": {"value": round(alert.mean_ra_deg, 7)},
        "dec": {"value": round(alert.mean_dec_deg, 7)},
        "internal_name": ids.name_prefix + alert.object_id,
        "at_type": _POSSIBLE_SUPERNOVA if alert.top_class == "sn" else _OTHER,
        "reporting_groupid": group_id,
        "data_source_groupid": source_id,
        "reporter": reporter,
        "discovery_datetime": f"{utc_from_mjd(seen[0].mjd):%Y-%m-%d %H:%M:%S.%f}"[:-3],
        **{name: round(value, 5) if isinstance(value, float) else value for name, value in host.items() if value},
        "remarks": f"Selected by skysieve: {alert.reason}",
        "non_detection": (
            observed(unseen[-1], limiting_flux=unseen[-1].limit_mag)
            if unseen
            else {"archiveid": "0", "archival_remarks": "The survey's alerts hold no earlier non-detection."}
        ),
        "photometry": {str(number): each for number, each in enumerate(ends)},
    }
    return {"at_report": {"0": report}}
