import pytest

from pointscene_core import InputError, read_scene

SCENE = """{"format": 1, "up": [0, 0, 1], "metres_per_unit": 1.5, "floors": [2.5], "walls": [], "rooms": [],
"objects": [
    {"id": 7, "label": "bed", "score": 0.5, "center": [3.5, 0, 0], "size": [1, 1, 1], "rotation": [0, 0, 0, 1]}]}"""


@pytest.mark.parametrize("place", ["1.5", "2.5", "3.5", "0.5"])
@pytest.mark.parametrize("number", ["1e999", "1" + "0" * 400, "[" * 100_000], ids=["float", "integer", "nested"])
def test_a_huge_number_is_an_input_error(tmp_path, place, number):
    (path := tmp_path / "scene.json").write_text(SCENE)
    assert read_scene(path).floors == (2.5,)
    path.write_text(SCENE.replace(place, number))
    with pytest.raises(InputError, match="cannot read the scene"):
        read_scene(path)


def test_an_infinite_id_is_an_input_error(tmp_path):
    (path := tmp_path / "scene.json").write_text(SCENE.replace("7", "1e999"))
    with pytest.raises(InputError, match="too large"):
        read_scene(path)
