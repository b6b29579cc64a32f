import gzip
import io
import json
import math

import fastavro
import numpy as np
import pytest
from astropy.io import fits
from fastavro.schema import to_parsing_canonical_form

from skysieve.simulate import detection, forced_point, limit, ztf_packet


def decode(packet):
    (alert,) = fastavro.reader(io.BytesIO(packet))
    return alert


def test_the_layout_is_that_of_ztf(data):
    named = {}
    for part in ("cutout", "candidate", "prv_candidate", "fp_hist", "alert"):
        official = fastavro.parse_schema(json.loads((data / f"ztf/schemas/4.02/{part}.avsc").read_text()), named)
    official = json.loads(to_parsing_canonical_form(official))
    for field in official["fields"]:  # a name stands for its definition
        for name in list(named):
            if f'"{name}"' in (text := json.dumps(field["type"])):
                field["type"] = json.loads(text.replace(f'"{name}"', to_parsing_canonical_form(named.pop(name))))

    ours = fastavro.reader(io.BytesIO(ztf_packet())).writer_schema
    assert json.loads(to_parsing_canonical_form(ours)) == official
    assert ours["version"] == "4.02"


@pytest.mark.parametrize("full", [False, True])
def test_a_packet_is_byte_for_byte_what_fastavro_writes_whole(full):
    past = {"history": [limit(60998.3), detection(60999.3, 19.0)] * 40, "forced": [forced_point(60998.3, 5.0, 40.0)]}
    packet = ztf_packet(stamps=True, **past) if full else ztf_packet()
    reader, rewritten = fastavro.reader(io.BytesIO(packet)), io.BytesIO()
    fastavro.writer(rewritten, json.loads(reader.metadata["avro.schema"]), reader, sync_marker=packet[-16:])
    assert rewritten.getvalue() == packet


def test_the_default_is_a_first_detection_with_its_time_at_mid_exposure():
    alert = decode(ztf_packet(mjd=61000.25))
    candidate = alert["candidate"]
    assert (61000.25 + 2400000.5 - candidate["jd"]) * 86400 == pytest.approx(candidate["exptime"] / 2, abs=1e-3)
    assert (candidate["ndethist"], candidate["jdstarthist"]) == (1, candidate["jd"])
    assert alert["prv_candidates"] is None
    assert None not in candidate.values()


def test_an_alert_comes_back_in_a_history_with_its_own_id_and_values():
    first = decode(ztf_packet(mjd=61000.3, magpsf=19.0, ra=10.0))["candidate"]
    later = decode(ztf_packet(mjd=61002.3, history=[limit(60999.3, 20.0), detection(61000.3, 19.0)], ra=10.0))
    nothing, repeated = later["prv_candidates"]
    assert repeated == {name: first[name] for name in repeated} | dict.fromkeys(["ssdistnr", "ssmagnr", "ssnamenr"])
    assert (nothing["diffmaglim"], nothing["candid"], nothing["magpsf"], nothing["ra"]) == (20.0, None, None, None)
    assert (later["candidate"]["ndethist"], later["candidate"]["jdstarthist"]) == (2, first["jd"])


def test_ids_differ_between_objects_and_between_seconds():
    packets = [ztf_packet(f"ZTF26{name:07}", 61000.3 + second / 86400) for name in range(12) for second in range(5)]
    assert len({decode(packet)["candid"] for packet in packets}) == len(packets)


def test_any_field_can_be_set_to_any_value_but_a_mistyped_one_is_refused():
    alert = decode(ztf_packet(candid=7, drb=None, magpsf=math.nan, isdiffpos="0"))
    candidate = alert["candidate"]
    assert (alert["candid"], candidate["candid"], candidate["drb"], candidate["isdiffpos"]) == (7, 7, None, "0")
    assert math.isnan(candidate["magpsf"])
    with pytest.raises(TypeError, match="ra_deg"):
        ztf_packet(ra_deg=10.0)


@pytest.mark.parametrize(("isdiffpos", "sign"), [("t", 1), ("f", -1)])
def test_stamps_are_fits_images_of_the_source(isdiffpos, sign):
    alert = decode(ztf_packet(stamps=True, magpsf=17.0, isdiffpos=isdiffpos))
    science, template, difference = (
        fits.getdata(io.BytesIO(gzip.decompress(alert[f"cutout{name}"]["stampData"])))
        for name in ("Science", "Template", "Difference")
    )
    assert difference.shape == (63, 63)
    for image in (difference, science - template):
        assert np.sum(image[27:36, 27:36]) == pytest.approx(sign * 10 ** (0.4 * (26.3 - 17.0)), rel=0.1)
