"""Reads alerts from files: Avro containers, folders, tar archives and Parquet in Fink's layout."""

import gzip
import json
import re
import tarfile
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple, cast

from skysieve.base.errors import SkysieveError
from skysieve.base.units import mjd_from_unix_s
from skysieve.consumers.adapter import MAX_BATCH_BYTES, Decoder
from skysieve.schemas.alerts import DeadLetter, Decoded
from skysieve.schemas.codec.container import MAX_PACKET_BYTES, split_blocks
from skysieve.schemas.codec.program import UnreadableError

_ARCHIVES = (".tar", ".tar.gz", ".tgz")
_SUFFIXES = (".avro", ".avro.gz", ".parquet", *_ARCHIVES)
_UNPACKING_ERRORS = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile)


class _Packet(NamedTuple):
    origin: str
    value: bytes
    fault: str | None = None


def find_files(paths: Iterable[Path]) -> list[Path]:
    """Keep the paths' order, and list each folder with its numbers in order: ZTF's names are then in time order."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
        elif inside := [each for each in path.rglob("*") if _is_alert_file(each.name) and each.is_file()]:
            found += sorted(inside, key=lambda each: re.sub(r"\d+", lambda digits: digits[0].zfill(24), str(each)))
        else:
            raise SkysieveError(f"{path} holds no file that ends in {', '.join(_SUFFIXES)}.")
    return found


def read_files(files: Iterable[Path], decoder: Decoder, batch_size: int) -> Iterator[Decoded]:
    """Yield batches. What cannot be read is a dead letter, and the rest goes on."""
    pending: list[_Packet] = []
    pending_bytes = 0
    for path in files:
        for item in _parquet(path, decoder, batch_size) if _is_parquet(path) else _packets(path):
            if isinstance(item, _Packet):
                pending.append(item)
                pending_bytes += len(item.value)
            if pending and (isinstance(item, Decoded) or len(pending) >= batch_size or pending_bytes > MAX_BATCH_BYTES):
                yield _decoded(pending, decoder)
                pending, pending_bytes = [], 0
            if isinstance(item, Decoded):
                yield item
    yield _decoded(pending, decoder)


def _is_alert_file(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")  # macOS leaves `._` files in archives


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _decoded(packets: Sequence[_Packet], decoder: Decoder) -> Decoded:
    def dead_letter(index: int, cause: str) -> DeadLetter:
        return DeadLetter(packets[index].origin, packets[index].fault or cause, packets[index].value)

    values = [b"" if packet.fault else packet.value for packet in packets]
    return decoder.packets(values, dead_letter, mjd_from_unix_s(time.time()))


def _packets(path: Path) -> Iterator[_Packet]:
    name = path.name.lower()
    try:
        if not name.endswith(_ARCHIVES):
            with gzip.open(path) if name.endswith(".gz") else path.open("rb") as file:
                yield from _container(cast(BinaryIO, file), str(path))
            return
        with gzip.open(path) if name.endswith("gz") else path.open("rb") as file:
            with tarfile.open(fileobj=cast(BinaryIO, file), mode="r:") as archive:
                while member := archive.next():
                    cast(Any, archive).members.clear()  # or they would fill the memory
                    if member.isfile() and _is_alert_file(Path(member.name).name):
                        packed = cast(IO[bytes], archive.extractfile(member))
                        unpacked = gzip.open(packed) if member.name.lower().endswith(".gz") else packed  # noqa: SIM115
                        yield from _container(cast(IO[bytes], unpacked), f"{path}!{member.name}")
            # A damaged header ends a tar file silently, but only zeros may follow its true end.
            while rest := file.read(2**20):
                if rest.strip(b"\0"):
                    raise tarfile.ReadError("a member's header is damaged")
    except _UNPACKING_ERRORS as error:
        yield _Packet(str(path), b"", f"the archive is cut short or damaged, and any later alerts are unread: {error}")


def _container(file: IO[bytes], origin: str) -> Iterator[_Packet]:
    # Asking for the limit at once would allocate it for every packet.
    start = file.read(2**17)
    start += file.read(MAX_PACKET_BYTES + 1 - len(start)) if len(start) == 2**17 else b""
    if len(start) <= MAX_PACKET_BYTES // 16:
        yield _Packet(origin, start)
        return
    file.seek(0)
    try:
        for number, block in enumerate(split_blocks(cast(BinaryIO, file)), 1):
            yield _Packet(f"{origin}, block {number}", block)
    except UnreadableError as error:
        yield _Packet(origin, start, str(error))


def _parquet(path: Path, decoder: Decoder, batch_size: int) -> Iterator[Decoded | _Packet]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from skysieve.schemas.codec.arrow import records_from_arrow, top_level_names

    projection, first_row = decoder.adapter.projection, 1
    try:
        file = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        wanted = top_level_names(projection)
        if missing := [name for name in decoder.adapter.required_columns if name not in file.schema_arrow.names]:
            raise UnreadableError(f"it is not a table of alerts: it has no column {missing[0]}")
        for batch in file.iter_batches(
            batch_size, columns=[name for name in file.schema_arrow.names if name in wanted]
        ):

            def dead_letter(index: int, cause: str, batch: Any = batch, first_row: int = first_row) -> DeadLetter:
                row = json.dumps(batch.slice(index, 1).to_pylist()[0], default=repr)
                return DeadLetter(f"{path}, row {first_row + index}", cause, row.encode())

            yield decoder.records(records_from_arrow(batch, projection), dead_letter, mjd_from_unix_s(time.time()))
            first_row += len(batch)
    except (pa.ArrowException, UnreadableError, OSError) as error:
        yield _Packet(f"{path}, from row {first_row}", b"", str(error).rstrip("."))
