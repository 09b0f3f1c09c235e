"""Each file stores the same square in another way."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from pointscene_core import InputError, read_cloud

SQUARE = np.float32([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
COMPONENTS = {"int16": 5122, "uint16": 5123, "uint8": 5121, "float32": 5126}


def embedded(content):
    return "data:application/octet-stream;base64," + base64.b64encode(content).decode()


class Gltf:
    def __init__(self, positions=SQUARE, **accessor):
        self.tree = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
        indices = self.add(np.uint8([0, 1, 2, 0, 2, 3]))
        self.primitive = {"attributes": {"POSITION": self.add(positions, **accessor)}, "indices": indices}
        self.node = {"mesh": 0}
        self.tree |= {"meshes": [{"primitives": [self.primitive]}], "nodes": [self.node], "scenes": [{"nodes": [0]}]}

    def add(self, array, **more):
        """An accessor, whose view has the same index."""
        index, kind = len(self.tree["accessors"]), {1: "SCALAR", 16: "MAT4"}.get(array[0].size, f"VEC{array[0].size}")
        self.tree["buffers"].append({"uri": embedded(array.tobytes()), "byteLength": array.nbytes})
        self.tree["bufferViews"].append({"buffer": index, "byteLength": array.nbytes})
        entry = {"bufferView": index, "componentType": COMPONENTS[array.dtype.name], "count": len(array), "type": kind}
        self.tree["accessors"].append(entry | more)
        return index

    def read(self, folder):
        (folder / "a.gltf").write_text(json.dumps(self.tree))
        return read_cloud(folder / "a.gltf")

    def check(self, folder, low=(0, 0, 0), high=(1, 1, 0)):
        points = self.read(folder).points
        assert len(points) == pytest.approx(2500 * (high[0] - low[0]) * (high[1] - low[1]), abs=2)
        np.testing.assert_allclose([points.min(0), points.max(0)], [low, high], atol=0.02)


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.uint16])
def test_normalized_positions_in_padded_rows(tmp_path, kind):
    file = Gltf(np.c_[SQUARE, np.ones(4)].astype(kind) * kind(np.iinfo(kind).max), normalized=True, type="VEC3")
    file.tree["bufferViews"][1]["byteStride"] = 4 * np.dtype(kind).itemsize
    file.tree["extensionsRequired"] = ["KHR_mesh_quantization", "KHR_materials_unlit"]
    file.check(tmp_path)


def test_a_sparse_accessor(tmp_path):
    file = Gltf(SQUARE * np.float32([1, 0.5, 1]))
    rows = {"bufferView": file.add(np.uint8([2, 3])), "componentType": 5121}
    file.tree["accessors"][1]["sparse"] = {"count": 2, "indices": rows, "values": {"bufferView": file.add(SQUARE[2:])}}
    file.check(tmp_path)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans(tmp_path, mode, order):
    file = Gltf(SQUARE[order])
    del file.primitive["indices"]
    file.primitive["mode"] = mode
    file.check(tmp_path)


def test_morph_targets_at_their_weights(tmp_path):
    file = Gltf()
    file.primitive["targets"], file.tree["meshes"][0]["weights"] = [{"POSITION": file.add(2 * SQUARE)}], [0.5]
    file.check(tmp_path, high=(2, 2, 0))


def test_instances_under_a_turned_node(tmp_path):
    file = Gltf()
    shifts = {"TRANSLATION": file.add(np.float32([[0, 0, 0], [1, 0, 0]]))}
    file.node |= {"rotation": [0, 0, 0.5**0.5, 0.5**0.5], "translation": [1, 0, 0]}
    file.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": shifts}}
    file.check(tmp_path, high=(1, 2, 0))


def test_a_skin_follows_its_joints(tmp_path):
    file, bind = Gltf(), np.eye(4, dtype=np.float32)
    bind[2, 3] = -1
    file.node |= {"skin": 0, "translation": [9, 9, 9]}
    file.tree["nodes"].append({"translation": [0, 0, 3]})
    file.tree |= {
        "scenes": [{"nodes": [0, 1]}],
        "skins": [{"joints": [1], "inverseBindMatrices": file.add(bind.T[None])}],
    }
    weights = np.full((4, 4), 0.25, np.float32)
    file.primitive["attributes"] |= {"JOINTS_0": file.add(np.zeros((4, 4), np.uint8)), "WEIGHTS_0": file.add(weights)}
    file.check(tmp_path, (0, 0, 2), (1, 1, 2))


def test_only_what_the_default_scene_shows(tmp_path):
    file, hidden = Gltf(), {"extensions": {"KHR_node_visibility": {"visible": False}}}
    file.tree["nodes"] += [{"mesh": 0, "translation": [5, 0, 0]}, {"mesh": 0, "translation": [7, 0, 0]} | hidden]
    file.tree |= {"scene": 1, "scenes": [{"nodes": [1]}, {"nodes": [0, 2]}]}
    file.check(tmp_path)


def test_many_tiny_parts_keep_their_share_of_points(tmp_path):
    file = Gltf(SQUARE / 100)
    shifts = np.float32([[x / 100, y / 100, 0] for x in range(40) for y in range(40)])
    file.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": file.add(shifts)}}}
    assert len(file.read(tmp_path).points) == 1000


def test_a_texture_starts_at_its_top_left(tmp_path):
    file, picture = Gltf(), io.BytesIO()
    Image.fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]])).save(picture, "png")
    file.primitive["material"], file.primitive["attributes"]["TEXCOORD_0"] = 0, file.add(SQUARE[:, :2])
    file.tree |= {"materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]}
    file.tree |= {"textures": [{"source": 0}], "images": [{"uri": embedded(picture.getvalue())}]}
    cloud = file.read(tmp_path)
    assert np.array_equal(cloud.colors[:, 0] == 255, cloud.points[:, 1] < 0.5)
    file.tree["images"] = [{"uri": "missing.png"}]
    assert file.read(tmp_path).colors is None


def test_buffers_are_read_only_from_the_files_own_folder(tmp_path):
    file, folder = Gltf(), tmp_path / "model"
    folder.mkdir()
    for place in (folder, tmp_path):
        (place / "a b.bin").write_bytes(SQUARE.tobytes())
    file.tree["buffers"][1]["uri"] = "a%20b.bin"
    file.check(folder)
    for uri in ("../a b.bin", str(tmp_path / "a b.bin"), "missing.bin"):
        file.tree["buffers"][1]["uri"] = uri
        with pytest.raises(InputError, match="must be in its folder"):
            file.read(folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extensionsRequired": ["CESIUM_RTC"]}, "extension CESIUM_RTC"),
        ({"asset": {"version": "1.0"}}, r"glTF 1\.0"),
        ({"nodes": [{"children": [0]}]}, "several parents"),
    ],
)
def test_what_cannot_be_applied_is_refused(tmp_path, change, cause):
    file = Gltf()
    file.tree |= change
    with pytest.raises(InputError, match=cause):
        file.read(tmp_path)
