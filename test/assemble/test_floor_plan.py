import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointscene_core.assemble.floor_plan import FREE, OCCUPIED, UNKNOWN, occupancy_grid
from pointscene_core.errors import InputError
from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.scene import Scene

TILTED = Similarity(Rotation.from_rotvec([0.2, -0.15, 1]).as_matrix(), np.array([5e5, 4e6, 30]), 100.0)
Y_UP = Similarity(Rotation.from_euler("x", -90, degrees=True).as_matrix())


def flat(spacing=0.04):
    """Two storeys. Below, a wall at x = 2 with an open and a shut doorway, a low box, and floor that was not seen."""
    grid = np.mgrid[0:4:spacing, 0:4:spacing].reshape(2, -1).T + 0.01
    x, y = grid.T
    floor = np.insert(grid[~((x > 3) & (y > 3))], 2, 0, axis=1)
    wall = np.insert(np.mgrid[0:4:spacing, 0:2.5:spacing].reshape(2, -1).T + 0.01, 0, 2.01, axis=1)
    wall = wall[(abs(wall[:, 1] - 1) > 0.4) | (wall[:, 2] > 2)]
    box = np.insert(grid[(abs(x - 1) < 0.2) & (abs(y - 3) < 0.2)], 2, 0.15, axis=1)
    ceiling, upstairs = (np.insert(grid, 2, height, axis=1) for height in (2.5, 2.8))
    return Scene(floors=(0.0, 2.8), points=np.concatenate([floor, wall, box, ceiling, upstairs]))


def cells_at(grid, places):
    local = Rotation.from_quat(grid.rotation).inv().apply(places - grid.position) / grid.resolution
    np.testing.assert_allclose(local[:, 2], 0, atol=1e-4)
    return grid.cells[local[:, 1].astype(int), local[:, 0].astype(int)].tolist()


@pytest.mark.parametrize("move", [Similarity(), TILTED, Y_UP])
@pytest.mark.parametrize("spacing", [0.04, 0.1])
def test_the_grid_shows_what_was_seen_at_robot_height(move, spacing):
    grid = occupancy_grid(move_scene(flat(spacing), move))
    places = np.array([[0.5, 0.5, 0], [2.01, 1, 0], [2.01, 3.01, 0], [1, 3, 0], [3.5, 3.5, 0]])
    assert grid.cells.dtype == np.int8
    assert cells_at(grid, move.apply(places)) == [FREE, FREE, OCCUPIED, OCCUPIED, UNKNOWN]


def test_a_sparse_wall_does_not_leak():
    places = np.column_stack([np.full(40, 2.01), np.linspace(1.6, 3.8, 40), np.zeros(40)])
    assert set(cells_at(occupancy_grid(flat(0.1)), places)) == {OCCUPIED}


def test_one_grid_covers_one_storey():
    assert (occupancy_grid(flat(), storey=1).cells == FREE).all()
    assert occupancy_grid(Scene()).cells.size == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"storey": 2}, "no storey 2"), ({"resolution": 0}, "positive"), ({"resolution": 1e-5}, "large")],
)
def test_an_impossible_grid_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        occupancy_grid(flat(), **arguments)
