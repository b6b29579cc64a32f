"""What the benchmarks share: a scratch folder, the real catalogues, and a large store."""

import os
import subprocess
import time
from functools import cached_property

from benchmarks.load import Load
from skysieve.broker.pipeline import Pipeline
from skysieve.broker.settings import Settings
from skysieve.training.reference_catalogs import FILES
from tests.parts import DATA
from tests.running import SKYSIEVE


def command_seconds(*arguments):
    start_s = time.perf_counter()
    subprocess.run([SKYSIEVE, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start_s


class Rig:
    def __init__(self, folder, objects, batches):
        self.folder, self.objects, self.batches = folder, objects, batches

    @cached_property
    def catalogs(self):
        folder = self.folder / "catalogs"
        for role, names in FILES.items():
            files = (DATA / "catalogs" / name for name in names)
            command_seconds("catalogs", "add", *files, "--role", role, "--catalogs", folder)
        return folder

    @cached_property
    def pipeline(self):
        return Pipeline.from_settings(Settings.model_construct(catalogs=self.catalogs))

    def loaded(self, packets="fp-hists", objects=None):
        """Return an endless night, and a new SQLite store that knows half of its objects."""
        load, store = Load(DATA / "ztf" / "avro" / packets, objects or self.objects), self.folder / "store.db"
        for each in self.folder.glob("store.db*"):
            each.unlink()
        load.fill_store(store, self.pipeline)
        os.sync()
        return load, store
