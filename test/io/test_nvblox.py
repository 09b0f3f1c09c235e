import numpy as np
import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from pointscene_core.errors import InputError
from pointscene_core.io.readers.nvblox import BlockMap, read_update

POINTS, COLORS = "geometry_msgs/Point32[]", "std_msgs/ColorRGBA[]"
LAYOUTS = {
    "Index3D": ["int32 x", "int32 y", "int32 z"],
    "MeshBlock": [f"{POINTS} vertices", f"{POINTS} normals", f"{COLORS} colors", "int32[] triangles"],
    "VoxelBlock": [f"{POINTS} centers", f"{COLORS} colors"],
    "Mesh": ["std_msgs/Header header", "float32 size", "Index3D[] indices", "MeshBlock[] blocks", "bool clear"],
    "VoxelBlockLayer": [
        *("std_msgs/Header header", "float32 size", "float32 voxel", "Index3D[] indices", "VoxelBlock[] blocks"),
        *("bool clear", "int32 layer"),
    ],
}
STORE = get_typestore(Stores.ROS2_JAZZY)
for name, lines in LAYOUTS.items():
    STORE.register(get_types_from_msg("\n".join(lines), f"nvblox_msgs/msg/{name}"))


def make(kind, *values):
    return STORE.types[kind.replace("/", "/msg/") if "/" in kind else f"nvblox_msgs/msg/{kind}"](*values)


def serialized(blocks, layer="mesh", clear=False, frame="odom", second=1, little_endian=True):
    """`blocks` maps a block's x index to the heights of its points, which are red."""
    header = make("std_msgs/Header", make("builtin_interfaces/Time", second, 5), frame)
    indices = [make("Index3D", x, -1, 0) for x in blocks]
    points = [[make("geometry_msgs/Point32", x, 0, z) for z in heights] for x, heights in blocks.items()]
    red = make("std_msgs/ColorRGBA", 1, 0, 0, 1)
    if layer == "mesh":
        contents = [make("MeshBlock", p, [], [red] * len(p), np.arange(len(p), dtype=np.int32)) for p in points]
        message = make("Mesh", header, 0.4, indices, contents, clear)
    else:
        contents = [make("VoxelBlock", p, [red] * len(p)) for p in points]
        message = make("VoxelBlockLayer", header, 0.4, 0.05, indices, contents, clear, 1)
    return bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def heights(blocks):
    return sorted(blocks.cloud().points[:, 2].tolist())


@pytest.mark.parametrize("layer", ["mesh", "voxels"])
@pytest.mark.parametrize("frame", ["", "map", "odom", "world"])
@pytest.mark.parametrize("little_endian", [True, False])
def test_an_update_decodes(layer, frame, little_endian):
    update = read_update(serialized({-3: [1, 2], 4: []}, layer, True, frame, 7, little_endian), layer)
    assert (update.frame, update.stamp) == (frame, (7, 5))
    assert update.blocks[-3, -1, 0].points.tolist() == [[-3, 0, 1], [-3, 0, 2]]
    assert update.blocks[-3, -1, 0].colors.tolist() == [[255, 0, 0]] * 2
    assert len(update.blocks[4, -1, 0].points) == 0


def test_blocks_are_added_replaced_and_removed():
    blocks = BlockMap()
    assert heights(blocks) == []
    for change, expected in [({0: [1, 2], 1: [3]}, [1, 2, 3]), ({0: [4], 2: [5]}, [3, 4, 5]), ({1: [], 9: []}, [4, 5])]:
        blocks.apply(read_update(serialized(change), "mesh"))
        assert heights(blocks) == expected


def test_the_map_outlives_the_clear_that_nvblox_sends_for_each_new_subscriber():
    blocks = BlockMap()
    blocks.apply(read_update(serialized({0: [1]}), "mesh"))
    blocks.apply(read_update(serialized({1: [2]}, clear=True), "mesh"))
    assert heights(blocks) == [1, 2]


def test_a_message_cut_anywhere_is_refused():
    data = serialized({0: [1, 2], 1: [3]})
    for length in range(len(data)):
        with pytest.raises(InputError, match="truncated"):
            read_update(data[:length], "mesh")
