import shutil

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from pointscene_core.errors import InputError
from pointscene_core.io.readers.bags import POINT_CLOUD, read_bag

FORMATS = ["ros1", "sqlite", "mcap", "zstd"]


def voxels(count):
    return np.random.default_rng(count).normal(size=(count, 4)).astype(np.float32)


def cloud_message(types, values):
    stamp = types["builtin_interfaces/msg/Time"](0, 0)
    header_type = types["std_msgs/msg/Header"]
    header = header_type(*[0][: "seq" in header_type.__dataclass_fields__], stamp, "map")
    fields = [types["sensor_msgs/msg/PointField"](name, 4 * i, 7, 1) for i, name in enumerate([*"xyz", "intensity"])]
    data = values.view(np.uint8).ravel()
    return types[POINT_CLOUD](header, 1, len(values), fields, False, 16, values.nbytes, data, True)


def write_bag(folder, kind, clouds):
    """`clouds` holds (topic, second, point count). Chatter goes on for an hour after the last of them."""
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_JAZZY)
    serialize = store.serialize_ros1 if kind == "ros1" else store.serialize_cdr
    path = folder / ("run.bag" if kind == "ros1" else "run")
    if kind == "ros1":
        writer = rosbag1.Writer(path)
    else:
        plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if kind == "zstd":
            writer.set_compression(rosbag2.CompressionMode.MESSAGE, rosbag2.CompressionFormat.ZSTD)
    with writer:
        topics = {name: writer.add_connection(name, POINT_CLOUD, typestore=store) for name in {c[0] for c in clouds}}
        for topic, second, count in clouds:
            writer.write(
                topics[topic], second * 10**9, serialize(cloud_message(store.types, voxels(count)), POINT_CLOUD)
            )
        text = "std_msgs/msg/String"
        chatter = writer.add_connection("/chatter", text, typestore=store)
        writer.write(chatter, 3600 * 10**9, serialize(store.types[text]("hello"), text))
    return path


@pytest.mark.parametrize("kind", FORMATS)
def test_the_last_cloud_is_read(tmp_path, kind):
    cloud = read_bag(write_bag(tmp_path, kind, [("/map", 1, 10), ("/map", 2, 20), ("/map", 3, 30)]), None, "intensity")
    assert np.array_equal(cloud.points, voxels(30)[:, :3])
    assert np.array_equal(cloud.distances, voxels(30)[:, 3])


@pytest.mark.parametrize(("kind", "pattern"), [("mcap", "*.mcap"), ("sqlite", "*.db3")])
def test_a_storage_file_needs_no_folder(tmp_path, kind, pattern):
    (storage,) = write_bag(tmp_path, kind, [("/map", 1, 10)]).glob(pattern)
    assert len(read_bag(shutil.copy(storage, tmp_path / storage.name)).points) == 10


def test_several_topics_need_a_choice(tmp_path):
    bag = write_bag(tmp_path, "mcap", [("/map", 1, 10), ("/scan", 2, 20)])
    with pytest.raises(InputError, match=r"'/map', '/scan'.*`topic`"):
        read_bag(bag)
    with pytest.raises(InputError, match="no cloud on '/other'"):
        read_bag(bag, "/other")
    assert len(read_bag(bag, "map").points) == 10


def test_a_bag_without_clouds_lists_its_topics(tmp_path):
    with pytest.raises(InputError, match=r"no PointCloud2.*chatter"):
        read_bag(write_bag(tmp_path, "ros1", []))


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_bag_is_refused_in_one_line(tmp_path, kind):
    bag = write_bag(tmp_path, kind, [("/map", 1, 5000)])
    storage = bag if bag.is_file() else max(bag.iterdir(), key=lambda path: path.stat().st_size)
    storage.write_bytes(storage.read_bytes()[: storage.stat().st_size // 2])
    with pytest.raises(InputError, match=r"^cannot read the bag: [^\n]+$"):
        read_bag(bag)
