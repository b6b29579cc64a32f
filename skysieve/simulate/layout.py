"""The Avro layout of a ZTF alert, version 4.02 (Patterson et al. 2019, PASP 131, 018001)."""

from typing import Any, TypeAlias

Record: TypeAlias = dict[str, Any]

VERSION = "4.02"

# Each field is `name:type`. A bare name is a float. Fields may be null and default to it, unless the type ends
# in `!` (never null) or `?` (no default).
_EXPOSURE = "jd:double! fid:int! pid:long! diffmaglim pdiffimfilename:string programpi:string programid:int!"
_PLACE = "tblid:long nid:int rcid:int field:int xpos ypos"
_SHAPE = """
    chipsf magap sigmagap distnr magnr sigmagnr chinr sharpnr sky magdiff fwhm classtar mindtoedge magfromlim seeratio
    aimage bimage aimagerat bimagerat elong nneg:int nbad:int rb ssdistnr ssmagnr ssnamenr:string sumrat magapbig
    sigmagapbig
"""
_ZERO_POINT = "magzpsci magzpsciunc magzpscirms"
_PAN_STARRS = "sgmag{0} srmag{0} simag{0} szmag{0} sgscore{0} distpsnr{0}"

_CANDIDATE = f"""
    {_EXPOSURE} candid:long! isdiffpos:string! {_PLACE} ra:double! dec:double! magpsf:float! sigmapsf:float! {_SHAPE}
    ranr:double! decnr:double! {_PAN_STARRS.format(1)} ndethist:int! ncovhist:int! jdstarthist:double jdendhist:double
    scorr:double tooflag:int objectidps1:long objectidps2:long {_PAN_STARRS.format(2)} objectidps3:long
    {_PAN_STARRS.format(3)} nmtchps:int! rfid:long! jdstartref:double! jdendref:double! nframesref:int!
    rbversion:string! dsnrms ssnrms dsdiff {_ZERO_POINT} nmatches:int! clrcoeff clrcounc zpclrcov zpmed clrmed clrrms
    neargaia neargaiabright maggaia maggaiabright exptime drb drbversion:string!
"""
_PREVIOUS = f"""
    {_EXPOSURE} candid:long? isdiffpos:string? {_PLACE} ra:double? dec:double? magpsf:float? sigmapsf:float? {_SHAPE}
    ranr:double? decnr:double? scorr:double {_ZERO_POINT} clrcoeff clrcounc rbversion:string!
"""
_FORCED = f"""
    field:int rcid:int fid:int! pid:long! rfid:long! sciinpseeing scibckgnd scisigpix {_ZERO_POINT} clrcoeff clrcounc
    exptime adpctdif1 adpctdif2 diffmaglim programid:int! jd:double! forcediffimflux forcediffimfluxunc
    procstatus:string distnr ranr:double! decnr:double! magnr sigmagnr chinr sharpnr
"""


def _optional(name: str, kind: str | Record) -> Record:
    return {"name": name, "type": ["null", kind], "default": None}


def _field(declaration: str) -> Record:
    name, _, kind = declaration.partition(":")
    if kind.endswith("!"):
        return {"name": name, "type": kind[:-1]}
    if kind.endswith("?"):
        return {"name": name, "type": ["null", kind[:-1]]}
    return _optional(name, kind or "float")


def _record(name: str, declarations: str, *more: Record) -> Record:
    return {"type": "record", "name": name, "version": VERSION, "fields": [*map(_field, declarations.split()), *more]}


CANDIDATE = _record("ztf.alert.candidate", _CANDIDATE)
PREVIOUS = _record("ztf.alert.prv_candidate", _PREVIOUS)
FORCED = _record("ztf.alert.fp_hist", _FORCED)
CUTOUT = _record("ztf.alert.cutout", "fileName:string! stampData:bytes!")
ALERT = _record(
    "ztf.alert",
    "schemavsn:string! publisher:string! objectId:string! candid:long!",
    {"name": "candidate", "type": CANDIDATE},
    _optional("prv_candidates", {"type": "array", "items": PREVIOUS}),
    _optional("fp_hists", {"type": "array", "items": FORCED}),
    _optional("cutoutScience", CUTOUT),
    _optional("cutoutTemplate", CUTOUT["name"]),
    _optional("cutoutDifference", CUTOUT["name"]),
)
