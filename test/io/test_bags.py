import shutil
import sqlite3
from contextlib import closing

import mcap.writer
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from pointscene_core.errors import InputError
from pointscene_core.io.readers.bag_storage import POINT_CLOUD
from pointscene_core.io.readers.bags import read_bag
from pointscene_core.io.readers.formats import read_cloud

FORMATS = ["ros1", "sqlite", "mcap", "zstd", "zstd files"]


def voxels(count):
    return np.random.default_rng(count).normal(size=(count, 4)).astype(np.float32)


def cloud_message(types, values, frame="map"):
    stamp = types["builtin_interfaces/msg/Time"](0, 0)
    header_type = types["std_msgs/msg/Header"]
    header = header_type(*[0][: "seq" in header_type.__dataclass_fields__], stamp, frame)
    fields = [types["sensor_msgs/msg/PointField"](name, 4 * i, 7, 1) for i, name in enumerate([*"xyz", "intensity"])]
    data = values.view(np.uint8).ravel()
    return types[POINT_CLOUD](header, 1, len(values), fields, False, 16, values.nbytes, data, True)


def write_bag(folder, kind, clouds, frame="map"):
    """`clouds` holds (topic, second, points or their count). Chatter goes on for an hour after the last of them."""
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_JAZZY)
    serialize = store.serialize_ros1 if kind == "ros1" else store.serialize_cdr
    path = folder / ("run.bag" if kind == "ros1" else "run")
    if kind == "ros1":
        writer = rosbag1.Writer(path)
    else:
        plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if mode := {"zstd": "MESSAGE", "zstd files": "FILE"}.get(kind):
            writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        topics = {name: writer.add_connection(name, POINT_CLOUD, typestore=store) for name in {c[0] for c in clouds}}
        for topic, second, values in clouds:
            message = cloud_message(store.types, voxels(values) if isinstance(values, int) else values, frame)
            writer.write(topics[topic], second * 10**9, serialize(message, POINT_CLOUD))
        text = "std_msgs/msg/String"
        chatter = writer.add_connection("/chatter", text, typestore=store)
        writer.write(chatter, 3600 * 10**9, serialize(store.types[text]("hello"), text))
    return path


def write_mcap(path, encoding, counts, **options):
    """Beside the clouds is a topic whose definition is no message's."""
    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_JAZZY)
    serialize = store.serialize_ros1 if encoding == "ros1" else store.serialize_cdr
    with path.open("wb") as file:
        writer = mcap.writer.Writer(file, chunk_size=1000, **options)
        writer.start("ros1" if encoding == "ros1" else "")
        name = "sensor_msgs/PointCloud2" if encoding == "ros1" else POINT_CLOUD
        clouds = writer.register_channel("/map", encoding, writer.register_schema(name, "ros2msg", b""))
        events = writer.register_channel("/event", "cdr", writer.register_schema("a/srv/B_Event", "ros2msg", b"---"))
        for time, count in enumerate(counts):
            writer.add_message(events, time, bytes(8), time)
            data = bytes(serialize(cloud_message(store.types, voxels(count)), POINT_CLOUD))
            writer.add_message(clouds, time, data, time)
        writer.finish()
    return path


@pytest.mark.parametrize("kind", FORMATS)
def test_the_last_cloud_is_read(tmp_path, kind):
    cloud = read_bag(write_bag(tmp_path, kind, [("/map", 1, 10), ("/map", 2, 20), ("/map", 3, 30)]), None, "intensity")
    assert np.array_equal(cloud.points, voxels(30)[:, :3])
    assert np.array_equal(cloud.distances, voxels(30)[:, 3])


@pytest.mark.parametrize(
    ("kind", "pattern"), [("mcap", "*.mcap"), ("sqlite", "*.db3"), ("zstd", "*.db3"), ("zstd files", "*.zstd")]
)
def test_a_storage_file_needs_no_folder(tmp_path, kind, pattern):
    (storage,) = write_bag(tmp_path, kind, [("/map", 1, 10)]).glob(pattern)
    assert len(read_cloud(shutil.copy(storage, tmp_path / f"#1?{storage.name}")).points) == 10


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
    storage = bag if bag.is_file() else max(bag.iterdir(), key=lambda path: path.suffix != ".yaml")
    storage.write_bytes(storage.read_bytes()[: storage.stat().st_size // 2])
    with pytest.raises(InputError, match=r"^.*truncated.*$"):
        read_cloud(bag)


@pytest.mark.parametrize("kind", FORMATS[1:])
@pytest.mark.parametrize("metadata", [None, "", "rosbag2_bagfile_information: {version: 99, [["])
def test_the_metadata_may_be_missing_or_damaged(tmp_path, kind, metadata):
    bag = write_bag(tmp_path, kind, [("/map", 1, 10), ("/map", 2, 20)])
    (bag / "metadata.yaml").unlink()
    if metadata is not None:
        (bag / "metadata.yaml").write_text(metadata)
    assert len(read_cloud(bag).points) == 20


@pytest.mark.parametrize("encoding", ["cdr", "ros1"])
@pytest.mark.parametrize(
    "options", [{}, {"use_chunking": False}, {"repeat_channels": False}, {"index_types": mcap.writer.IndexType.NONE}]
)
def test_an_mcap_of_any_profile_and_index(tmp_path, encoding, options):
    cloud = read_cloud(write_mcap(tmp_path / "a.mcap", encoding, [100, 200], **options))
    assert np.array_equal(cloud.points, voxels(200)[:, :3])


def test_a_split_recording_that_was_killed_gives_its_last_whole_cloud(tmp_path):
    for part in range(11):
        path = write_mcap(tmp_path / f"run_{part}.mcap", "cdr", [100 * part + 100] + [5000] * (part == 10))
    path.write_bytes(path.read_bytes()[:-5000])
    (tmp_path / "run_11.mcap").touch()
    assert len(read_cloud(tmp_path).points) == 1100
    (tmp_path / "other.mcap").touch()
    with pytest.raises(InputError, match="several bags"):
        read_cloud(tmp_path)


def test_messages_that_are_still_in_the_journal_are_read_and_left_there(tmp_path):
    bag, killed = write_bag(tmp_path, "sqlite", [("/map", 1, 10), ("/map", 2, 20)]), tmp_path / "killed"
    with closing(sqlite3.connect(next(bag.glob("*.db3")), isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages SELECT 9, topic_id, 3e9, data FROM messages WHERE id = 1")
        shutil.copytree(bag, killed)
    before = {path: path.read_bytes() for path in killed.iterdir()}
    assert len(read_cloud(killed).points) == 10
    assert {path: path.read_bytes() for path in killed.iterdir()} == before


@pytest.mark.parametrize("kind", FORMATS[:3])
def test_empty_clouds_are_skipped(tmp_path, kind):
    bag = write_bag(tmp_path, kind, [("/map", 1, 0), ("/map", 2, 20), ("/map", 3, 0), ("/none", 4, 0)])
    assert len(read_cloud(bag, topic="/map").points) == 20
    with pytest.raises(InputError, match="all clouds on /none are empty"):
        read_cloud(bag, topic="/none")


def wall(start, stop, seed=0, count=3000):
    """Points on a stretch of one wall."""
    return np.random.default_rng(seed).uniform((start, 0, 0, 0), (stop, 0, 2.5, 0), (count, 4)).astype(np.float32)


def recording(tmp_path, clouds, kind="mcap", frame="camera_init"):
    return write_bag(tmp_path, kind, [("/cloud", second, cloud) for second, cloud in enumerate(clouds, 1)], frame)


@pytest.mark.parametrize("kind", FORMATS[:3])
@pytest.mark.parametrize(
    "scans",
    [
        pytest.param([wall(k / 4, k / 4 + 5, k, 20_000 // 4) for k in range(21)], id="moving"),
        pytest.param([wall(0, 10, k, 1000) for k in range(21)], id="sparse"),
        pytest.param([wall(0, 5), wall(5, 10, count=9000)], id="two stations"),
    ],
)
def test_registered_scans_are_added_up(tmp_path, kind, scans):
    points = read_cloud(recording(tmp_path, scans, kind)).points
    assert np.histogram(points[:, 0], 10, (0, 10))[0].min() > 500


def test_scans_in_the_sensors_frame_are_not_taken_for_a_map(tmp_path):
    with pytest.raises(InputError, match=r"single scans.*'velodyne'"):
        read_cloud(recording(tmp_path, [wall(k, k + 5, k) for k in range(9)], frame="velodyne"))


@pytest.mark.parametrize(
    "maps",
    [
        pytest.param([wall(0, 5, k, 500 * k) + np.float32(k) for k in range(1, 20)], id="growing and shifting"),
        pytest.param([wall(0, 5) + np.float32(k / 500) for k in range(9)], id="drifting"),
        pytest.param([wall(0, 5)] * 8 + [wall(0, 5) + np.float32(1)], id="loop closure"),
        pytest.param([wall(0, 5)[:1000], wall(0, 5)], id="short"),
    ],
)
def test_maps_are_not_added_up(tmp_path, maps):
    assert np.array_equal(read_cloud(recording(tmp_path, maps)).points, maps[-1][:, :3])
