"""A worker with a filter file, without Kafka."""

from datetime import date
from random import Random
from unittest.mock import patch

from skysieve.broker.filters import notices
from skysieve.broker.filters.keeper import Keeper
from skysieve.broker.settings import Notices, Settings
from skysieve.simulate import ztf_packet
from tests.offline import Bench, Handed


class FilterBench(Bench):
    def __init__(self, folder, text, **options):
        super().__init__(**options)
        self.file = folder / "filters.toml"
        if text is not None:
            self.file.write_text(text)
        self.keeper = Keeper(Settings(filters=None if text is None else self.file), self.worker, date(2026, 1, 1))

    def reload(self, text=None):
        if text is not None:
            self.file.write_text(text)
        for _ in range(2):
            self.keeper.watched.check()
        self.keeper.follow(leading=False)
        return self.drain()

    def count_off(self):
        self.keeper.follow(leading=False)
        return self.keeper.switched_off

    def notify(self, *records):
        with patch.object(notices, "KafkaSource", lambda *_: Handed(self.store, "notices", records)):
            notices.NoticeIntake(Notices(), self.worker, date(2026, 1, 1)).take(len(records), 0)
        return self.drain()

    def got(self, topic, *fields):
        return [
            tuple(message[name] for name in fields or ("revision", "filter_matches")) for message in self.topics[topic]
        ]


def filters(**conditions):
    """A value is a condition, or a condition and what to send."""
    pairs = {name: (each, "every") if isinstance(each, str) else each for name, each in conditions.items()}
    return "".join(f'[filters.{name}]\nwhere = "{where}"\nsend = "{send}"\n' for name, (where, send) in pairs.items())


def alert(night, mag=18.5, name="ZTF26aaaaaaa", **fields):
    return ztf_packet(name, 61000.3 + night, magpsf=mag, **({"drb": 0.99} | fields))


def mixed_night(count=150, late=True):
    """A few objects whose alerts are in turn bright, faint, bogus, on a star and late."""
    random = Random(1)
    looks = [{}, {"drb": 0.02}, {"drb": 0.5}, {"ssdistnr": 1.0}, {"distnr": 0.2, "magnr": 19.0, "ndethist": 300}]
    return [
        alert(
            number / 40 - random.choice([0, 0, 0, 2.05 * late]),
            random.uniform(16, 20),
            f"ZTF26aaaaaa{(which := random.randrange(20))}",
            **{"ra": 280.0, "dec": -6.0} if which % 4 == 0 else {},
            **random.choice(looks),
        )
        for number in range(count)
    ]
