from datetime import date

from skysieve.consumers.kafka import topic_names


def test_nightly_names_run_from_the_first_night_to_tomorrow():
    names = topic_names(["ztf_{date}_programid1", "fixed"], date(2026, 12, 30), date(2026, 12, 31))
    assert names == ["fixed", "ztf_20261230_programid1", "ztf_20261231_programid1", "ztf_20270101_programid1"]
