"""The map in a ROS 1 bag, a ROS 2 bag or an MCAP file, read with no ROS installed."""

from collections import deque
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from pointscene_core.errors import InputError, Setting
from pointscene_core.io.cloud import RawCloud
from pointscene_core.io.readers.pointcloud2 import decode

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"


def read_bag(path: Path, topic: str | None = None, distance_field: str | None = None) -> RawCloud:
    """The last cloud on `topic`, which is the fullest map. A bag with clouds on one topic needs no `topic`.

    `path` is a .bag, .mcap or .db3 file, or a ROS 2 bag's folder.
    """
    try:
        # Bags from before Iron hold no message definitions.
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
            message = _last_message(reader, _connections(reader, topic))
    except InputError:
        raise
    except Exception as error:  # A damaged bag fails in rosbags, SQLite or any of three decompressors.
        raise InputError(f"cannot read the bag: {' '.join(str(error).split()) or type(error).__name__}") from error
    return decode(message, distance_field)


def _connections(reader: AnyReader, topic: str | None) -> list[Connection]:
    clouds = [each for each in reader.connections if each.msgtype == POINT_CLOUD and each.msgcount]
    topics = sorted({each.topic for each in clouds})
    if not topics:
        raise InputError(f"the bag holds no PointCloud2 message; its topics are {sorted(reader.topics)}")
    if topic is None and len(topics) > 1:
        raise InputError(f"the bag has clouds on several topics, {topics}: name the map's with ", Setting("topic"))
    chosen = [each for each in clouds if topic is None or each.topic.lstrip("/") == topic.lstrip("/")]
    if not chosen:
        raise InputError(f"the bag has no cloud on {topic!r}, only on {topics}")
    return chosen


def _last_message(reader: AnyReader, connections: list[Connection]) -> Any:
    """Search back from the end in growing windows, so that a long recording is not read whole."""
    stop, window = reader.end_time, 10**9
    while stop > reader.start_time:
        start = max(stop - window, reader.start_time)
        for connection, _, data in deque(reader.messages(connections, start, stop), maxlen=1):
            return reader.deserialize(data, connection.msgtype)
        stop, window = start, 2 * window
    raise InputError("the bag is damaged: its index lists clouds that it does not hold")
