"""Where the clouds are in a bag's files: ROS 1, SQLite or MCAP.

Only those files are read. A bag's metadata.yaml, and the definitions of its other messages, may be missing or damaged.
"""

import re
import shutil
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import zstandard
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags import rosbag1
from rosbags.interfaces import Connection

from pointscene_core.errors import InputError

Stored = tuple[str, bytes]  # a message's encoding, "cdr" or "ros1", and its bytes
Batch = Callable[[], list[Stored]]  # reads a few consecutive messages of one topic

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
_CLOUD_TYPES = (POINT_CLOUD, "sensor_msgs/PointCloud2")
_PART = re.compile(r"(?P<name>.*?)(_(?P<number>\d+))?\.(db3|mcap)(\.zstd?)?", re.IGNORECASE)
_MCAP, _SQLITE, _ROS1, _ZSTD = b"\x89MCAP0\r\n", b"SQLite format 3", b"#ROSBAG V", b"\x28\xb5\x2f\xfd"


class Bag(ExitStack):
    """`clouds` has each topic's batches in order, `topics` names all, and `cut` says that a file's end is missing."""

    def __init__(self) -> None:
        super().__init__()
        self.clouds: dict[str, list[Batch]] = defaultdict(list)
        self.topics: set[str] = set()
        self.cut = False

    def add(self, path: Path) -> None:
        """Take in the bag's next file."""
        file = self.enter_context(path.open("rb"))
        start = file.read(16)
        file.seek(0)
        if start.startswith(_ZSTD):
            with (plain := self._scratch() / "part").open("wb") as target:
                zstandard.ZstdDecompressor().copy_stream(file, target)
            self.add(plain)
        elif start.startswith(_MCAP):
            self._add_mcap(file)
        elif start.startswith(_SQLITE):
            self._add_sqlite(path)
        elif start.startswith(_ROS1):
            self._add_ros1(path)
        elif start:
            raise InputError(f"{path.name} is no ROS 1 bag, SQLite database or MCAP file")
        else:
            self.cut = True  # a recorder that was killed as it began a new file

    def _scratch(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory(prefix="pointscene")))

    def _add_ros1(self, path: Path) -> None:
        try:
            reader = self.enter_context(rosbag1.Reader(path))
        except rosbag1.ReaderError as error:
            if "index" not in str(error):
                raise
            raise InputError("the bag is truncated, or was not closed: mend it with rosbag reindex") from error

        def read(connections: list[Connection], time: int) -> list[Stored]:
            return [("ros1", data) for _, _, data in reader.messages(connections, time, time + 1)]

        self.topics |= set(reader.topics)
        for topic, info in reader.topics.items():
            connections = [each for each in info.connections if each.msgtype in _CLOUD_TYPES]
            for time in sorted({entry.time for each in connections for entry in reader.indexes[each.id]}):
                self.clouds[topic].append(partial(read, connections, time))

    def _add_sqlite(self, path: Path) -> None:
        # A killed recorder leaves its last messages in a journal. Replaying that writes, so it is done on a copy.
        journals = [each for end in ("-wal", "-journal") if (each := Path(f"{path}{end}")).exists()]
        if journals:
            folder = self._scratch()
            for each in (path, *journals):
                shutil.copyfile(each, folder / each.name)
            address = (folder / path.name).as_uri()
        else:
            address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        database = self.enter_context(closing(sqlite3.connect(address, uri=True)))

        def read(encoding: str, row: int) -> list[Stored]:
            return [(encoding, data) for (data,) in database.execute("SELECT data FROM messages WHERE id = ?", [row])]

        topics = {
            row[0]: row[1:] for row in database.execute("SELECT id, name, type, serialization_format FROM topics")
        }
        self.topics |= {name for name, _, _ in topics.values()}
        wanted = [number for number, (_, kind, _) in topics.items() if kind in _CLOUD_TYPES]
        query = f"SELECT timestamp, id, topic_id FROM messages WHERE topic_id IN ({','.join('?' * len(wanted))})"
        for _, row, number in sorted(database.execute(query, wanted)):
            self.clouds[topics[number][0]].append(partial(read, topics[number][2], row))

    def _add_mcap(self, file: BinaryIO) -> None:
        file.seek(-len(_MCAP), 2)
        closed = file.read() == _MCAP and file.tell() > len(_MCAP)
        file.seek(0)
        self.cut |= not closed
        summary = SeekingReader(file).get_summary() if closed else None
        if (
            summary
            and summary.channels
            and summary.schemas
            and any(each.message_index_offsets for each in summary.chunk_indexes)
        ):
            schemas, channels = summary.schemas, summary.channels
            chunks = sorted(summary.chunk_indexes, key=lambda chunk: chunk.message_end_time)
            places = {chunk.chunk_start_offset: set(chunk.message_index_offsets) for chunk in chunks}
        else:
            schemas, channels, places = _scan_mcap(file)

        def read(topic: str, offset: int) -> list[Stored]:
            messages = [each for each in _mcap_records(file, offset) if isinstance(each, Message)]
            return [
                (channels[each.channel_id].message_encoding, each.data)
                for each in sorted(messages, key=lambda message: message.log_time)
                if clouds.get(each.channel_id) == topic
            ]

        self.topics |= {channel.topic for channel in channels.values()}
        kinds = {number for number, schema in schemas.items() if schema.name in _CLOUD_TYPES}
        clouds = {number: channel.topic for number, channel in channels.items() if channel.schema_id in kinds}
        for offset, numbers in places.items():
            for topic in {clouds[number] for number in numbers if number in clouds}:
                self.clouds[topic].append(partial(read, topic, offset))


def _mcap_records(file: BinaryIO, offset: int) -> list[McapRecord]:
    """The record at `offset`, or those in it if it is a chunk."""
    file.seek(offset)
    record = next(StreamReader(file, skip_magic=True, emit_chunks=True).records)
    return breakup_chunk(record) if isinstance(record, Chunk) else [record]


def _scan_mcap(file: BinaryIO) -> tuple[dict[int, Schema], dict[int, Channel], dict[int, set[int]]]:
    """What an index would say: the schemas, the channels, and the channels that have messages at each offset."""
    schemas, channels, places = {}, {}, defaultdict(set)
    for offset in _whole_records(file):
        for record in _mcap_records(file, offset):
            if isinstance(record, Schema):
                schemas[record.id] = record
            elif isinstance(record, Channel):
                channels[record.id] = record
            elif isinstance(record, Message):
                places[offset].add(record.channel_id)
    return schemas, channels, places


def _whole_records(file: BinaryIO) -> Iterator[int]:
    """The offsets of the schemas, channels, messages and chunks, up to where the file was cut off."""
    offset, size = len(_MCAP), file.seek(0, 2)
    while offset + 9 <= size:
        file.seek(offset)
        opcode, length = struct.unpack("<BQ", file.read(9))
        if not opcode or offset + 9 + length > size:
            return
        if opcode in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE, Opcode.CHUNK):
            yield offset
        offset += 9 + length


def bag_files(path: Path) -> list[Path]:
    """`path` itself, or the files of a ROS 2 bag's folder in order. Playing a compressed bag leaves plain copies."""
    if not path.is_dir():
        return [path]
    parts = {}
    for file in sorted(path.iterdir(), reverse=True):
        if (match := _PART.fullmatch(file.name)) and not file.name.startswith("."):
            parts[match["name"], int(match["number"] or -1)] = file
    if not parts:
        raise InputError("this is neither a file nor a ROS 2 bag's folder: name the clouds in it, as in FOLDER/*.ply")
    numbers = sorted(number for _, number in parts)
    one_run = len({name for name, _ in parts}) == 1 and numbers == list(range(numbers[0], numbers[0] + len(parts)))
    if not one_run and not (path / "metadata.yaml").exists():
        raise InputError("the folder holds several bags: name one of its files")
    return [parts[key] for key in sorted(parts)]


def unpacked(data: bytes) -> bytes:
    """A message's bytes. A bag may be compressed message by message, which only its metadata.yaml says."""
    return zstandard.ZstdDecompressor().decompressobj().decompress(data) if data[:4] == _ZSTD else data
