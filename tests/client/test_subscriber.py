import json
import re
import threading
import time
from datetime import UTC, datetime
from itertools import islice

import pandas as pd
import pytest
from confluent_kafka import Producer, murmur2
from confluent_kafka.admin import AclBinding, AdminClient

from skysieve.broker.publisher import _TUNING
from skysieve.client import SkysieveError, Subscriber, find, subscriber
from skysieve.client.records import alert_of
from skysieve.schemas.messages import SCORED, to_json
from tests.client.messages import BIG_ID, Topic, alert, encoded, in_band, numbered, numbers
from tests.kafka_server import KafkaServer
from tests.offline import skysieve

DAY_MS = 86_400_000


def subscribed(topic, **options):
    return Subscriber("extragalactic", **topic.connection, **{"stop": "latest", **options})


def read(topic, **options):
    with subscribed(topic, **options) as alerts:
        return list(alerts)


def test_an_alert_comes_again_until_it_is_handled(kafka):
    topic = Topic(kafka).publish(*numbered(1, 2, 3, 4, 5))

    def handle_two(alerts):
        for each in alerts:
            if each.object_id == "ZTF3":
                raise KeyError

    with subscribed(topic, group=topic.prefix) as alerts:
        with pytest.raises(KeyError):
            handle_two(alerts)
        assert numbers(islice(alerts, 1)) == [3]
    with subscribed(topic, group=topic.prefix) as alerts:
        assert numbers(next(alerts.batches(3))) == [3, 4, 5]
        assert numbers(next(alerts.batches(2))) == [3, 4]
        alerts.commit()
    assert numbers(read(topic, group=topic.prefix)) == [5]
    assert read(topic, group=topic.prefix) == []
    assert numbers(read(topic)) == [1, 2, 3, 4, 5]


def test_a_group_that_starts_at_the_latest_misses_nothing_that_comes_between_its_runs(kafka):
    topic = Topic(kafka, partitions=3).publish(*numbered(1, 2))
    assert read(topic, group=topic.prefix, start="latest") == []
    topic.publish(*numbered(3, 4, 5))
    assert sorted(numbers(read(topic, group=topic.prefix, start="latest"))) == [3, 4, 5]
    with subscribed(topic, group=f"{topic.prefix}-new", start="latest", stop=None, idle_s=0) as alerts:
        topic.publish(*numbered(6))  # before it has joined its group
        assert numbers(alerts) == [6]


def test_two_of_a_group_share_the_alerts(kafka):
    topic, seen = Topic(kafka, partitions=4), [set(), set()]
    quick = {"kafka": {"heartbeat.interval.ms": 100}, "group": topic.prefix, "stop": None}
    with subscribed(topic, **quick) as one, subscribed(topic, **quick) as other:
        pairs = zip((one, other), seen, strict=True)
        threads = [threading.Thread(target=own.update, args=[(a.object_id for a in each)]) for each, own in pairs]
        for thread in threads:
            thread.start()
        sent, deadline_s = 0, time.monotonic() + 60
        while not (all(seen) and len(seen[0] | seen[1]) == sent) and time.monotonic() < deadline_s:
            if not all(seen):
                topic.publish(*numbered(sent))
                sent += 1
            time.sleep(0.02)
        for each, thread in zip((one, other), threads, strict=True):
            each.interrupt()
            thread.join()
    assert all(seen)
    assert len(seen[0] | seen[1]) == sent


def test_aborted_and_unfinished_transactions_are_not_read(kafka):
    topic = Topic(kafka)
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "transactional.id": topic.prefix})
    producer.init_transactions()
    for each, end in zip(numbered(1, 2, 3), ["abort_transaction", "commit_transaction", "flush"], strict=True):
        producer.begin_transaction()
        producer.produce(topic.name, encoded(each))
        producer.flush()
        getattr(producer, end)()
    assert numbers(read(topic, stop=None, idle_s=0.3, kafka={"isolation.level": "read_uncommitted"})) == [2]
    assert numbers(read(topic)) == [2]
    producer.abort_transaction()


def test_reading_starts_and_stops_at_times_and_objects_are_found_however_old(kafka):
    topic, now_ms = Topic(kafka, partitions=2), round(time.time() * 1000)
    for days in (5, 4, 2, 0):
        topic.publish(*numbered(days), alert(revision=9 - days, late=days == 0), timestamp=now_ms - days * DAY_MS)
    start, stop = (datetime.fromtimestamp(time.time() - days * 86_400, UTC) for days in (4.5, 1))
    between = read(
        topic, start=start.replace(tzinfo=None).isoformat(), stop=stop, objects=["ZTF0", "ZTF2", "ZTF4", "ZTF5"]
    )
    assert sorted(numbers(between)) == [2, 4]
    found = find(["ztf:ZTF5", "atlas:ZTF2", alert().object_id], "extragalactic", **topic.connection)
    assert [(each.object_id, each.revision) for each in found] == [("ZTF5", 1), (alert().object_id, 7)]


def test_find_reads_an_objects_own_partition_first_and_decodes_little(kafka, monkeypatch):
    topic, decoded = Topic(kafka, partitions=4), []
    monkeypatch.setattr(subscriber, "alert_of", lambda *given: decoded.append(alert_of(*given)) or decoded[-1])
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "partitioner": _TUNING["partitioner"]})
    chain = [alert(object_id="ZTF1", revision=number, late=number == 30) for number in range(1, 31)]
    for each in (*chain, alert(object_id="ZTF1", survey="atlas")):
        producer.produce(topic.name, encoded(each), "ZTF1")
    producer.flush()
    for name in ("ZTF1", "ZTF2"):  # where a topic with fewer partitions had them
        topic.publish(alert(object_id=name), partition=(murmur2(name.encode(), 4) + 1) % 4)
    (found,) = find("ztf:ZTF1", "extragalactic", **topic.connection)
    assert (found.revision, [each.revision for each in decoded]) == (29, [1, 30, 29])
    assert numbers(find(["ZTF2", "ZTF3"], "extragalactic", **topic.connection)) == [2]


def test_other_minor_versions_and_json_read_but_another_major_version_does_not(kafka, caplog):
    added = {"name": "p_kilonova", "type": "double"}
    newer = encoded(alert(schema_version="1.99", p_kilonova=0.5), SCORED | {"fields": [added, *SCORED["fields"]]})
    older = encoded(alert(), SCORED | {"fields": [each for each in SCORED["fields"] if each["name"] != "rank"]})
    topic = Topic(kafka).publish(newer, b"not a message", older, newer[:-99], to_json(alert()).encode())
    new, old, from_json = read(topic)
    assert (new.p_kilonova, new.rank, old.rank, from_json) == (0.5, alert().rank, None, alert())
    assert f"{topic.name}[0]@1" in caplog.text
    with subscribed(topic) as alerts:
        (frame,) = alerts.frames(wait_s=60)
    assert frame["p_kilonova"].isna().tolist() == [False, True, True]
    assert (frame["redshift"].dtype, frame["host_name"].dtype, frame["alert_id"][0]) == ("float32", "str", str(BIG_ID))
    with pytest.raises(SkysieveError, match="Upgrade"):
        read(topic.publish(alert(schema_version="2.0")))


class GuardedKafka(KafkaServer):
    def _listeners(self):
        authorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
        return f"{super()._listeners()}\n{authorizer}\nsuper.users=User:ANONYMOUS\n"


@pytest.mark.usefixtures("kafka")  # to skip where there is no Java
def test_an_account_needs_only_to_read_its_topics_and_its_group(tmp_path):
    with GuardedKafka(tmp_path) as server:
        topic, admin = Topic(server), AdminClient({"bootstrap.servers": server.bootstrap})
        rights = [
            AclBinding(kind, topic.prefix, "PREFIXED", "User:skysieve", "*", "READ", "ALLOW")
            for kind in ("TOPIC", "GROUP")
        ]
        for granted in admin.create_acls(rights).values():
            granted.result()
        del admin
        hidden = Topic(server)  # once this exists, the server has applied the rights too
        topic.publish(*numbered(1, 2))
        topic.connection |= {"bootstrap": server.secure_bootstrap, "kafka": server.secure_client_settings}
        assert numbers(read(topic)) == numbers(read(topic, group=topic.prefix)) == [1, 2]
        with pytest.raises(SkysieveError, match=r"as the group another.*authorization failed"):
            read(topic, group="another")
        with pytest.raises(SkysieveError, match="that this account may read"):
            Subscriber(hidden.name, **topic.connection)


def test_mistakes_are_named(kafka, tmp_path):
    topic = Topic(kafka).publish(b'{"schema_version": "1.0", "lag": 0}')
    with pytest.raises(SkysieveError, match=f"There are {topic.name}"):
        Subscriber("extragalatic", **topic.connection)
    assert "such as 2026" in skysieve("listen", *topic.arguments, "--since", "11/03/2026", fails=True)
    assert "holds no alerts" in skysieve("download", *topic.arguments, "--out", tmp_path / "a.csv", fails=True)
    assert list(tmp_path.iterdir()) == []


def test_listen_resumes_and_download_writes_every_alert(kafka, tmp_path):
    topic = Topic(kafka).publish(*numbered(1, 2), alert(object_id="ZTF3", route="garbage"))
    group = "--group", topic.prefix
    assert skysieve("listen", *topic.arguments, *group, "--count", 2).count("\n") == 2
    assert re.fullmatch(r"ZTF3 .*\(left extragalactic\).*\n", skysieve("listen", *topic.arguments, *group, "--idle", 0))

    skysieve("download", *topic.arguments, "--out", tmp_path / "a.parquet", "--stamps")
    first = pd.read_parquet(tmp_path / "a.parquet").iloc[0]
    assert (list(first["light_curve"]), first["stamp_science"]) == (alert().light_curve, alert().stamp_science)
    skysieve("download", *topic.arguments, "--out", tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv", dtype=str)["alert_id"].tolist() == [str(BIG_ID)] * 3
    assert "0 alerts" in skysieve(
        "download", *topic.arguments, "--out", tmp_path / "b.parquet", "--until", "2020-01-01"
    )
    assert "p_sn" in pd.read_parquet(tmp_path / "b.parquet")


def test_plot_and_tns_draft_find_an_object_and_its_aliases(kafka, tmp_path, monkeypatch):
    ztf, atlas = alert(aliases="atlas:17 rubin:18"), alert(survey="atlas", object_id="17", **in_band("o"))
    topic = Topic(kafka, "scored").publish(ztf, atlas)
    monkeypatch.setenv("SKYSIEVE_OUTPUT__PREFIX", topic.prefix)
    monkeypatch.setenv("SKYSIEVE_OUTPUT__BOOTSTRAP", kafka.bootstrap)
    assert "no longer hold rubin:18" in skysieve("plot", ztf.object_id, "--out", tmp_path / "a.svg")
    assert "atlas o" in (tmp_path / "a.svg").read_text()
    team = "--reporter", "A. Person", "--group-id", 7, "--out", tmp_path / "a.json"
    assert "Nothing was sent" in skysieve("tns-draft", ztf.name, *team)
    assert "no message about ZTF0" in skysieve("tns-draft", "ZTF0", *team, fails=True)
    assert json.loads((tmp_path / "a.json").read_text())["at_report"]["0"]["internal_name"] == ztf.object_id
