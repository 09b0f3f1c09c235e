"""The map in a ROS 1 bag, a ROS 2 bag or an MCAP file, read with no ROS installed."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from rosbags.typesys import Stores, get_typestore

from pointscene_core.errors import InputError, Setting
from pointscene_core.io.readers.bag_storage import POINT_CLOUD, Bag, Batch, Stored, bag_files, unpacked
from pointscene_core.io.readers.pointcloud2 import decode
from pointscene_core.io.readers.scans import added_up, is_fixed, is_map
from pointscene_core.prepare.cloud import RawCloud

Item = TypeVar("Item")

_PROBES = 8  # clouds that are compared to tell a map from scans, so that a long recording is not read whole
_typestore = cache(get_typestore)


def read_bag(path: Path, topic: str | None = None, distance_field: str | None = None, scale: float = 1.0) -> RawCloud:
    """The last cloud on `topic` if that is a map, or else all its scans. A bag with clouds on one topic needs none.

    `path` is a bag's file or a ROS 2 bag's folder. `scale` is in metres per unit.
    """
    try:
        with Bag() as bag:
            for file in bag_files(path):
                bag.add(file)
            topic = _chosen(bag, topic)
            return _map(bag.clouds[topic], topic, distance_field, scale)
    except sqlite3.DatabaseError as error:
        raise InputError(f"the bag's database is truncated or damaged: {error}") from error


def _chosen(bag: Bag, topic: str | None) -> str:
    if not (topics := sorted(bag.clouds)):
        if bag.cut:
            raise InputError("the bag is truncated before the end of its first cloud")
        raise InputError(f"the bag holds no PointCloud2 message; its topics are {sorted(bag.topics)}")
    if topic is None and len(topics) > 1:
        raise InputError(f"the bag has clouds on several topics, {topics}: name the map's with ", Setting("topic"))
    for name in topics:
        if topic is None or name.lstrip("/") == topic.lstrip("/"):
            return name
    raise InputError(f"the bag has no cloud on {topic!r}, only on {topics}")


def _map(batches: list[Batch], topic: str, distance_field: str | None, scale: float) -> RawCloud:
    while batches and not (ending := list(_messages(batches[-1:]))):
        batches = batches[:-1]
    if not batches:
        raise InputError(f"all clouds on {topic} are empty")
    if distance_field:
        return decode(ending[-1], distance_field)
    probes = _spread([*_messages(_spread(batches)[:-1]), *ending])
    if is_map([each.width * each.height for each in probes], map(decode, probes), topic, scale):
        return decode(ending[-1])
    if not is_fixed(frame := ending[-1].header.frame_id):
        raise InputError(
            f"{topic} holds single scans, and their frame {frame!r} seems to move with the sensor: "
            "play the bag into a mapper, and record its map, or its scans in the frame map or odom"
        )
    return added_up((decode(each) for each in _messages(batches) if each.header.frame_id == frame), scale)


def _spread(items: Sequence[Item]) -> list[Item]:
    """The first, the last, and some evenly between."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(len(items), _PROBES)).tolist()]


def _messages(batches: Iterable[Batch]) -> Iterator[Any]:
    """Those that have points: mappers send empty clouds as they start and stop."""
    messages = (_deserialized(stored) for batch in batches for stored in batch() if stored[1])
    return (message for message in messages if message.width * message.height and len(message.data))


def _deserialized(stored: Stored) -> Any:
    encoding, data = stored
    if encoding == "ros1":
        return _typestore(Stores.ROS1_NOETIC).deserialize_ros1(data, POINT_CLOUD)
    if encoding != "cdr":
        raise InputError(f"the bag's clouds are encoded as {encoding!r}, not as cdr or ros1")
    return _typestore(Stores.ROS2_HUMBLE).deserialize_cdr(unpacked(data), POINT_CLOUD)
