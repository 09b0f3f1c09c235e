from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pointscene_core.errors import InputError
from pointscene_core.io.readers.pointcloud2 import DATATYPES, decode

SEEDED = settings(max_examples=300, deadline=None, derandomize=True, database=None)
CODES = {name: code for code, name in reversed(DATATYPES.items())}


def field(name, offset, datatype=7, count=1):
    return SimpleNamespace(name=name, offset=offset, datatype=datatype, count=count)


def message_of(table, **changes):
    """A dense one-row message from a structured array."""
    fields = [field(name, offset, CODES[kind.str[1:]]) for name, (kind, offset) in table.dtype.fields.items()]
    layout = {"height": 1, "width": len(table), "point_step": table.itemsize, "row_step": table.nbytes}
    return SimpleNamespace(**{"fields": fields, "is_bigendian": False, "data": table.tobytes(), **layout, **changes})


def xyz(count=4, **columns):
    table = np.zeros(count, [(axis, "f4") for axis in "xyz"] + [(name, c.dtype) for name, c in columns.items()])
    table["x"] = np.arange(count)
    for name, column in columns.items():
        table[name] = column
    return table


@st.composite
def legal_layouts(draw):
    """A message written value by value, and the values."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    height, width, big = draw(st.integers(1, 4)), draw(st.integers(1, 5)), draw(st.booleans())
    fields, step = [], 0
    for name in draw(st.permutations(["x", "y", "z", "sdf", "rgb", "_", "_", "ring"])):
        code = draw(st.sampled_from([5, 6, 7] if name == "rgb" else sorted(DATATYPES)))
        count = draw(st.integers(0, 1 if name == "rgb" else 3))
        step += draw(st.integers(0, 5))
        fields.append(field(name, step, code, count))
        step += np.dtype(DATATYPES[code]).itemsize * max(count, 1)
    step += draw(st.integers(0, 9))
    row_step = width * step + draw(st.integers(0, 7))
    data = bytearray(rng.bytes(height * row_step))
    values = {name: rng.integers(0, 100, height * width) for name in ("x", "y", "z", "sdf")}
    values["rgb"] = rng.integers(0, 2**32, height * width)
    for each in (each for each in fields if each.name in values):
        kind = (">" if big else "<") + ("u4" if each.name == "rgb" else DATATYPES[each.datatype])
        for index, value in enumerate(values[each.name]):
            start = index // width * row_step + index % width * step + each.offset
            data[start : start + int(kind[2])] = np.array(value, kind).tobytes()
    layout = {"height": height, "width": width, "point_step": step, "row_step": row_step, "is_bigendian": big}
    return SimpleNamespace(fields=draw(st.permutations(fields)), data=data, **layout), values


@SEEDED
@given(legal_layouts())
def test_every_legal_layout_decodes_and_is_left_as_it_was(case):
    message, values = case
    before = bytes(message.data)
    cloud = decode(message, "sdf")
    assert np.array_equal(cloud.points, np.stack([values[axis] for axis in "xyz"], axis=1))
    assert np.array_equal(cloud.distances, values["sdf"])
    assert np.array_equal(cloud.colors, values["rgb"][:, None] >> [16, 8, 0] & 255)
    assert bytes(message.data) == before


words = st.one_of(st.integers(0, 20), st.integers(0, 2**32 - 1))
names = st.sampled_from(["x", "y", "z", "rgb", "rgba", "r", "g", "b", "sdf", ""])
any_field = st.builds(field, names, words, st.integers(0, 255) | st.integers(1, 8), words)


@pytest.mark.filterwarnings("error")
@settings(SEEDED, max_examples=600)
@given(legal_layouts(), st.data())
def test_a_damaged_message_decodes_or_is_refused_in_one_line(case, data):
    message, _ = case
    for _ in range(data.draw(st.integers(1, 3))):
        part = data.draw(st.sampled_from(["height", "width", "point_step", "row_step", "data", "fields", "field"]))
        if part == "data":
            message.data = data.draw(st.binary(max_size=len(message.data)))
        elif part == "fields":
            message.fields = message.fields[1:] + data.draw(st.lists(any_field, min_size=1, max_size=4))
        elif part == "field":
            damaged = data.draw(st.sampled_from(message.fields))
            setattr(damaged, data.draw(st.sampled_from(["offset", "datatype", "count"])), data.draw(words))
        else:
            setattr(message, part, data.draw(words))
    try:
        cloud = decode(message, data.draw(st.sampled_from([None, "sdf"])))
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert cloud.points.shape == (message.height * message.width, 3)
        assert len(cloud.points) <= len(message.data)
        assert cloud.colors is None or cloud.colors.shape == cloud.points.shape


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": b"\0" * 47}, "truncated"),
        ({"width": 2**32 - 1}, "limit"),
        ({"height": 2, "width": 2, "row_step": 23}, "row_step"),
        ({"point_step": 0}, "point_step"),
        ({"fields": [field("x", 0), field("y", 4)]}, "no fields named 'z'"),
        ({"fields": [field("x", 0), field("y", 4), field("z", 8), field("z", 4)]}, "2 fields named 'z'"),
        ({"fields": [field("x", 0), field("y", 4), field("z", 8, 42)]}, "datatype 42"),
    ],
)
def test_a_refusal_names_the_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        decode(message_of(xyz(), **changes))


def test_intensity_is_a_distance_only_when_named():
    message = message_of(xyz(intensity=np.float32([1, 2, 3, 4])))
    assert decode(message).distances is None
    assert decode(message, "intensity").distances.tolist() == [1, 2, 3, 4]
    with pytest.raises(InputError, match=r"'sdf'.*'intensity'"):
        decode(message, "sdf")


def test_opaque_red_survives_although_its_float_is_nan():
    red = np.full(4, 0xFFFF0000, np.uint32).view(np.float32)
    assert np.isnan(red).all()
    assert decode(message_of(xyz(rgb=red))).colors.tolist() == [[255, 0, 0]] * 4


@pytest.mark.parametrize(("kind", "full"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_a_field_for_each_channel(kind, full):
    zeros = np.zeros(4, kind)
    assert decode(message_of(xyz(r=zeros, g=zeros + full, b=zeros))).colors.tolist() == [[0, 255, 0]] * 4


def test_survey_coordinates_keep_their_precision():
    table = np.array([(5e6 + 0.001, -4e5, np.nan)], [(axis, "f8") for axis in "xyz"])
    np.testing.assert_array_equal(decode(message_of(table)).points, [[5e6 + 0.001, -4e5, np.nan]])


def test_one_row_needs_no_row_step_and_no_points_need_no_fields():
    assert len(decode(message_of(xyz(), row_step=0)).points) == 4
    assert decode(message_of(xyz(0), fields=[])).points.shape == (0, 3)


def test_ordinary_layouts_agree_with_sensor_msgs_py():
    oracle = pytest.importorskip("sensor_msgs_py.point_cloud2", reason="sensor_msgs_py comes with a ROS installation")
    from sensor_msgs.msg import PointField
    from std_msgs.msg import Header

    offsets = {"x": 0, "y": 4, "z": 8, "intensity": 16}
    fields = [PointField(name=name, offset=offset, datatype=7, count=1) for name, offset in offsets.items()]
    values = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    message = oracle.create_cloud(Header(), fields, [tuple(row) for row in values])
    cloud, expected = decode(message, "intensity"), oracle.read_points(message)
    assert np.array_equal(cloud.points, np.stack([expected[axis] for axis in "xyz"], axis=1))
    assert np.array_equal(cloud.distances, values[:, 3])
