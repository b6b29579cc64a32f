"""The pipeline on files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from skysieve.base.errors import SkysieveError
from skysieve.base.tables import TableWriter
from skysieve.broker.pipeline import Pipeline
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
from skysieve.broker.worker import Committed, Worker
from skysieve.consumers.adapter import Decoder
from skysieve.consumers.files import find_files, read_files
from skysieve.consumers.ztf import ZtfAdapter
from skysieve.schemas.vocabulary import spelled_out


def score_files(
    paths: Sequence[Path], out: Path, settings: Settings, store: Path | None, on_batch: Callable[[Committed], None]
) -> None:
    """Write a row for each alert that is not a duplicate. With no `store`, a throwaway one is used."""
    files = find_files(paths)
    if out.resolve() in map(Path.resolve, [each for each in files if each.name == out.name]):
        raise SkysieveError(f"{out} is one of the inputs. Choose another name for the output.")
    writer, pipeline = TableWriter(out), Pipeline.from_settings(settings)
    with Store(store) as opened, writer:
        worker, readable = Worker(opened, pipeline, settings.stamp_budget_mb if store else 0), 0
        for batch in read_files(files, Decoder(ZtfAdapter()), settings.batch_size):
            done = worker.commit(batch)
            writer.write(spelled_out(done.table()))
            readable += done.scored + done.duplicates
            on_batch(done)
        if not readable:
            raise SkysieveError("No alert could be read.")
