"""Reads the messages in rosbag2 storage files, including files that were never finished.

MCAP is walked here, and not by its library, to pass over a damaged chunk and to make no object per message.
"""

import mmap
import re
import sqlite3
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from bof_core.errors import BofError

SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
MAX_CHUNK_BYTES = 2**28
MAX_PACKING = 1000
"""A compressed file may unpack to MAX_CHUNK_BYTES, or to this many times its size."""

_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<H4xQ8x")  # channel, log time
_CHUNK = struct.Struct("<16xQII")  # size and CRC of the content, length of the compression's name
_INDEX = struct.Struct("<2xI")  # length of the entries
_CHUNK_START = re.compile(
    rb"\x06.{4}\0{4}.{20}\0{4}.{4}(\x04\0{3}zstd|\x03\0{3}lz4|\0{4}.{4}\0{4}[\3-\5])", re.DOTALL
)
_DATA_OPCODES = {
    Opcode.HEADER,
    *range(Opcode.SCHEMA, Opcode.MESSAGE_INDEX + 1),
    Opcode.ATTACHMENT,
    Opcode.METADATA,
}
_DAMAGE = (McapError, struct.error, zstandard.ZstdError, ValueError, KeyError, RuntimeError, OverflowError)


class Topic(NamedTuple):
    name: str
    type_name: str
    definition: str = ""
    definition_format: str = "ros2msg"
    qos: str = ""  # the offered profiles, as YAML
    type_hash: str = ""


Message = tuple[Topic, int, bytes]
"""Topic, log time in nanoseconds, and the serialised message."""
Report = Callable[[str], None]


def storage_files(path: Path) -> list[Path]:
    """The files of a run, a bag folder or a single file, oldest first. They need no metadata.yaml."""
    if not path.exists():
        raise BofError(f"{path}: no such run, bag or file")
    if path.is_file() and path.name != "metadata.yaml":
        if not path.name.endswith(SUFFIXES):
            raise BofError(f"{path} is not a bag: expected a run, a bag folder, or an .mcap or .db3 file")
        return [path]
    folder = path.parent if path.is_file() else path
    files = files_in(folder) or files_in(folder / "bag")
    if not files:
        raise BofError(f"{path} holds no bag: it has no .mcap or .db3 file, nor a folder 'bag' with one")
    return files


def files_in(folder: Path) -> list[Path]:
    files = [file for file in folder.glob("[!.]*") if file.name.endswith(SUFFIXES) and file.is_file()]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file.name))


def messages(file: Path, report: Report) -> Iterator[Message]:
    """Every message that can still be read, in stored order. `report` hears of each loss."""
    if file.suffix == ".zstd":
        limit = max(MAX_CHUNK_BYTES, MAX_PACKING * file.stat().st_size)
        with tempfile.NamedTemporaryFile(suffix=Path(file.stem).suffix) as plain, file.open("rb") as packed:
            try:
                for part in zstandard.ZstdDecompressor().read_to_iter(packed):
                    plain.write(part)
                    if plain.tell() > limit:
                        raise BofError(
                            f"{file} unpacks to over {MAX_PACKING} times its size: unpack it with zstd"
                        )
            except zstandard.ZstdError as error:
                report(f"is damaged ({error})")
            plain.flush()
            yield from messages(Path(plain.name), report)
        return
    for message in (_McapFile(report).read if file.suffix == ".mcap" else _SqliteFile(report).read)(file):
        if message[2].startswith(zstandard.FRAME_HEADER):  # rosbag2's compression mode "message"
            try:
                content = zstandard.ZstdDecompressor().stream_reader(message[2]).read(MAX_CHUNK_BYTES)
            except zstandard.ZstdError:
                report(f"has a damaged message on {message[0].name}")
                continue
            if len(content) == MAX_CHUNK_BYTES:
                raise BofError(
                    f"{file} has a message of over {MAX_CHUNK_BYTES >> 20} MiB on {message[0].name}"
                )
            message = message[0], message[1], content
        yield message


class _McapFile:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._schemas: dict[int, records.Schema] = {}
        self._topics: dict[int, Topic] = {}

    def read(self, file: Path) -> Iterator[Message]:
        with file.open("rb") as stream:
            magic = stream.read(len(MCAP0_MAGIC))
            if magic != MCAP0_MAGIC:
                self._report("is empty" if MCAP0_MAGIC.startswith(magic) else "is not an MCAP file")
                return
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                self._define_from_summary(data)
                yield from self._data_section(data)

    def _define_from_summary(self, data: mmap.mmap) -> None:
        """A finished file repeats its topics at the end, so that no damaged chunk takes them with it."""
        footer = len(data) - len(MCAP0_MAGIC) - 20
        if footer < 0 or data[footer + 20 :] != MCAP0_MAGIC:
            return
        at = struct.unpack_from("<Q", data, footer)[0] or footer
        try:
            while at < footer and data[at] in (Opcode.SCHEMA, Opcode.CHANNEL):
                opcode, length = _RECORD.unpack_from(data, at)
                at += _RECORD.size + length
                self._define(opcode, data[at - length : at])
        except _DAMAGE:
            self._report("has a damaged index")

    def _data_section(self, data: mmap.mmap) -> Iterator[Message]:
        at = sound = len(MCAP0_MAGIC)  # no message before `sound` is still to be read
        while at < len(data):
            try:
                opcode, length = _RECORD.unpack_from(data, at)
                start, end = at + _RECORD.size, at + _RECORD.size + length
                if opcode == Opcode.DATA_END and length == 4:
                    return
                if end > len(data) or opcode not in _DATA_OPCODES:  # a power cut can leave zeros
                    raise ValueError("not a record")
                if opcode == Opcode.CHUNK:
                    if _CHUNK.unpack_from(data, start)[0] > MAX_CHUNK_BYTES:
                        self._report(f"has a chunk past the limit of {MAX_CHUNK_BYTES >> 20} MiB")
                    yield from self._records(_unpack_chunk(data, start, end))
                elif opcode != Opcode.MESSAGE_INDEX:
                    yield from self._records(data[at:end])
                elif length != 6 + _INDEX.unpack_from(data, start)[0]:
                    raise ValueError("not an index")
                at, sound = end, end if opcode in (Opcode.CHUNK, Opcode.MESSAGE) else sound
            except _DAMAGE:
                if not (chunk := _CHUNK_START.search(data, sound + (sound == at))):
                    break
                if chunk.start() != at:
                    self._report(f"is damaged at byte {at:,}: reading goes on at the next chunk")
                at = sound = chunk.start()
        rest = f"; its last {len(data) - at:,} bytes cannot be read" if at < len(data) else ""
        self._report(f"is unfinished (still being written, or cut off){rest}")

    def _records(self, data: bytes) -> list[Message]:
        found, at, size, topics = [], 0, len(data), self._topics
        record, header, message = _RECORD.unpack_from, _MESSAGE.unpack_from, int(Opcode.MESSAGE)
        while at < size:
            opcode, length = record(data, at)
            start = at + 9
            at = start + length
            if opcode == message:
                channel, log_ns = header(data, start)
                found.append((topics[channel], log_ns, data[start + 22 : at]))
            elif opcode:
                self._define(opcode, data[start:at])
            else:
                raise ValueError("zeros are no record")
        return found

    def _define(self, opcode: int, body: bytes) -> None:
        if opcode == Opcode.SCHEMA:
            schema = records.Schema.read(ReadDataStream(BytesIO(body)))
            self._schemas[schema.id] = schema
        elif opcode == Opcode.CHANNEL:
            channel = records.Channel.read(ReadDataStream(BytesIO(body)))
            schema = self._schemas.get(channel.schema_id) or records.Schema(0, b"", "", "")
            self._topics[channel.id] = Topic(
                channel.topic,
                schema.name,
                schema.data.decode(errors="replace"),
                schema.encoding,
                channel.metadata.get("offered_qos_profiles", ""),
                channel.metadata.get("topic_type_hash", ""),
            )


def _unpack_chunk(data: mmap.mmap, start: int, end: int) -> bytes:
    size, crc, name_length = _CHUNK.unpack_from(data, start)
    name = start + _CHUNK.size
    content_start = name + name_length + 8
    if size > MAX_CHUNK_BYTES or struct.unpack_from("<Q", data, content_start - 8)[0] != end - content_start:
        raise ValueError("the chunk's sizes are wrong")
    compression, content = data[name : name + name_length], data[content_start:end]
    if compression == b"zstd":
        content = zstandard.ZstdDecompressor().stream_reader(content).read(size)
    elif compression == b"lz4":
        import lz4.frame

        content = lz4.frame.LZ4FrameDecompressor().decompress(content, size)
    if len(content) != size or crc not in (0, zlib.crc32(content)):
        raise ValueError("the chunk fails its check")
    return content


class _SqliteFile:
    def __init__(self, report: Report) -> None:
        self._report = report

    def read(self, file: Path) -> Iterator[Message]:
        try:
            with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as database:
                database.execute("PRAGMA writable_schema = ON")  # lets a file that was cut off be opened
                topics = self._topics(database)
                for topic, log_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages"):
                    yield topics[topic], log_ns, data
        except (sqlite3.Error, KeyError) as error:
            self._report(f"is damaged or cut off ({error})")

    @staticmethod
    def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
        cursor = database.cursor()
        cursor.row_factory = lambda rows, row: {c[0]: v for c, v in zip(rows.description, row, strict=True)}
        definitions = {}
        if cursor.execute("SELECT name FROM sqlite_master WHERE name = 'message_definitions'").fetchall():
            for row in cursor.execute("SELECT * FROM message_definitions"):
                definitions[row["topic_type"]] = row["encoded_message_definition"], row["encoding"]
        return {
            row["id"]: Topic(
                row["name"],
                row["type"],
                *definitions.get(row["type"], ("", "")),
                row.get("offered_qos_profiles", ""),
                row.get("type_description_hash", ""),
            )
            for row in cursor.execute("SELECT * FROM topics")
        }
