"""Boxes, surfaces, contacts and table tops, fitted to plain furniture."""

import numpy as np
import pytest
import shapely
import trimesh

from places import OPEN_BELOW, SIDES, TOP, box, noisy
from pointscene_core.assemble.objects.outlines import outline
from pointscene_core.assemble.storey import assemble_storey
from pointscene_core.assemble.tile import Tile
from pointscene_core.geometry.boxes import object_rows, turn_about_z
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.models.detections import Detections
from pointscene_core.models.shape.meshing import ConvexMesher
from pointscene_core.prepare.columns import build_columns
from pointscene_core.scene import LABELS

YAW = 0.4  # of everything


def row(low, high):
    return np.array([*turn_about_z(np.add(low, high) / 2, YAW), *np.subtract(high, low), YAW])


def objects_of(parts, *findings, mesher=None, owners=None, min_score=0.1):
    """`findings` are (label, low, high), best first."""
    points = noisy(turn_about_z(np.concatenate(parts), YAW))
    scores = [np.equal(LABELS, label) * (0.9 - 0.1 * k) for k, (label, _, _) in enumerate(findings)]
    found = Detections(np.array([row(*finding[1:]) for finding in findings]), np.array(scores), owners=owners)
    tile = Tile(np.arange(len(points)), (-np.inf, -np.inf, np.inf, np.inf), (found,))
    return assemble_storey(build_columns(points), [tile], LABELS, min_score, mesher).objects


def span(item):
    center = turn_about_z(item.center, -YAW)
    return np.array([center - item.size / 2, center + item.size / 2])


def plan(surface):
    return shapely.Polygon(turn_about_z(surface, -YAW)[:, :2])


def slab(x0, y0, x1, y1, z=0.75):
    return box((x0, y0, z - 0.04), (x1, y1, z), 900)


def disc(z=0.75):
    square = slab(0, 0, 1, 1, z)
    return square[np.hypot(*(square[:, :2] - 0.5).T) < 0.5]


@pytest.mark.parametrize("guess", [0.55, 0.72, 0.79, 1.01])
def test_a_table_ends_at_its_top_and_not_at_its_underside_or_clutter(guess):
    clutter = box((0.1, 0.1, 0.75), (0.5, 0.6, 0.9), 900, OPEN_BELOW)
    (table,) = objects_of([slab(0, 0, 0.8, 1.6), clutter], ("table", (0, 0, 0.05), (0.8, 1.6, guess)))
    (surface,) = table.surfaces
    np.testing.assert_allclose(surface[:, 2], 0.75, atol=0.005)
    np.testing.assert_allclose(span(table)[:, 2], [0, surface[0, 2]], atol=1e-9)
    assert plan(surface).exterior.is_ccw
    assert (plan(surface) ^ shapely.box(0, 0, 0.8, 1.6)).area < 0.15


def test_a_top_that_was_not_seen_is_no_surface_and_nor_is_a_chairs_seat():
    wardrobe, seat = box((0, 0, 0), (0.6, 1.2, 2), faces=SIDES), slab(2, 0, 2.5, 0.5, 0.45)
    found = objects_of([wardrobe, seat], ("cabinet", (0, 0, 0), (0.6, 1.2, 2)), ("chair", (2, 0, 0), (2.5, 0.5, 0.45)))
    assert [item.surfaces for item in found] == [(), ()]


def test_the_seats_under_a_table_are_not_taken_for_its_unseen_top():
    seats = [slab(x, y, x + 0.3, y + 0.45, 0.48) for x in (0, 0.5) for y in (0.2, 0.95)]
    (table,) = objects_of(seats, ("table", (0, 0, 0), (0.8, 1.6, 0.75)))
    assert (table.surfaces, table.size[2]) == ((), pytest.approx(0.75))


def test_a_bookshelf_has_a_surface_for_each_board():
    boards = [slab(0, 0, 0.35, 0.9, z) for z in (0.4, 0.8, 1.2, 1.6)]
    (shelf,) = objects_of(
        [*boards, box((0, 0, 0), (0.35, 0.9, 1.6), faces=[0, 1, 4])], ("bookshelf", (0, 0, 0), (0.35, 0.9, 1.65))
    )
    assert [surface[0, 2] for surface in shelf.surfaces] == pytest.approx([1.6, 1.2, 0.8, 0.4], abs=0.006)


def test_a_corner_desks_surface_leaves_out_the_bend_and_the_chair_in_it():
    desk, back = np.concatenate([slab(0, 0, 0.7, 1.8), slab(0.7, 0, 1.6, 0.6)]), box((1.3, 1, 0.4), (1.35, 1.5, 0.76))
    findings = ("desk", (0, 0, 0), (1.6, 1.8, 0.75)), ("chair", (0.85, 1, 0), (1.35, 1.5, 0.76))
    found, _ = objects_of([desk, back], *findings, owners=np.repeat([0, 1], [len(desk), len(back)]))
    assert (plan(found.surfaces[0]) ^ (shapely.box(0, 0, 0.7, 1.8) | shapely.box(0, 0, 1.6, 0.6))).area < 0.15


def test_any_points_have_a_simple_outline_within_their_box():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size = rng.uniform(0.05, 3, 2)
        places = rng.uniform(*np.sort(rng.uniform(-0.5, 0.5, (2, 2)), 0), (rng.choice([1, 2, 5, 200]), 2)) * size
        polygon = shapely.Polygon(outline(places, size))
        assert polygon.is_valid and polygon.exterior.is_ccw
        assert shapely.box(*-size / 2, *size / 2).buffer(1e-6).contains(polygon)


def test_a_cabinets_front_and_ends_move_to_its_faces():
    low, high = (0, 0, 0), (0.6, 1.6, 0.9)
    (cabinet,) = objects_of([box(low, high, faces=OPEN_BELOW)], ("cabinet", (0, 0.05, 0), (0.56, 1.65, 0.85)))
    np.testing.assert_allclose(span(cabinet), [low, high], atol=0.025)


def test_a_display_stands_on_its_desk_only_while_that_is_reported():
    parts = [slab(0, 0, 0.8, 1.6), box((0.2, 0.5, 0.85), (0.25, 1.1, 1.2)), box((0, 0, 1.4), (0.1, 0.4, 1.8))]
    display, desk = ("display", (0.1, 0.5, 0.8), (0.3, 1.1, 1.2)), ("desk", (0, 0, 0), (0.8, 1.6, 0.8))
    standing, support, hung = objects_of(parts, display, desk, ("display", (0, 0, 1.4), (0.1, 0.4, 1.8)))
    assert (standing.on, support.on, hung.on) == (support.id, None, None)
    assert span(standing)[0, 2] == pytest.approx(support.surfaces[0][0, 2])
    (alone,) = objects_of(parts, display, desk, min_score=0.85)
    assert alone.on is None
    np.testing.assert_array_equal(span(alone), span(standing))


def test_solid_neighbours_only_touch():
    parts = [box((0, 0, 0), (0.6, 2, 0.9), faces=OPEN_BELOW)]
    findings = ("cabinet", (0, 0, 0), (0.6, 1.4, 0.9)), ("refrigerator", (0, 1.25, 0), (0.6, 2, 0.9))
    cabinet, refrigerator = objects_of(parts, *findings)
    assert box_iou(*object_rows([cabinet, refrigerator])).item() < 1e-9
    assert 1.25 < span(cabinet)[1, 1] == pytest.approx(span(refrigerator)[0, 1])


def test_a_chair_and_a_cabinet_stay_under_a_desk_and_the_cabinet_does_not_take_its_top():
    chair, cabinet = ((0.65, 0.2, 0), (1.15, 0.7, 0.9)), ((0.1, 1.1, 0), (0.7, 1.5, 0.7))
    parts = [slab(0, 0, 0.8, 1.6), box(*chair, faces=[3]), box(*cabinet, faces=SIDES)]
    desk, seat, drawers = objects_of(
        parts, ("desk", (0, 0, 0), (0.8, 1.6, 0.75)), ("chair", *chair), ("cabinet", *cabinet)
    )
    np.testing.assert_allclose(span(seat), chair, atol=1e-9)
    np.testing.assert_allclose(span(drawers), cabinet, atol=0.025)
    assert span(desk)[1, 0] == pytest.approx(0.8, abs=0.02)
    assert drawers.surfaces == ()


def table_mesher(sides, height=0.5):
    """Tables on one stem, whose top has so many `sides` and is at `height`. A post behind it fills the box."""

    def prism(count, radius, bottom, top, x=0.0):
        angles = np.arange(8) % count * 2 * np.pi / count
        around = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles, -radius - x * np.cos(angles)])
        return np.vstack([around, [0, 0, 1, -top], [0, 0, -1, bottom]])

    planes = np.vstack(
        [prism(sides, 0.5, height - 0.06, height), prism(4, 0.05, -0.5, height), prism(4, 0.05, 0, 0.5, -0.4)]
    )
    mesher = ConvexMesher(np.repeat(np.eye(3, dtype=bool), 10, 1))
    return lambda codes, labels: [mesher(planes)] * len(labels)


@pytest.mark.parametrize(
    ("top", "mesher", "area"),
    [
        pytest.param(slab(0, 0, 1, 1), table_mesher(8), 1, id="square, taken for an octagon"),
        pytest.param(disc(), table_mesher(4), np.pi / 4, id="round, taken for a square"),
        pytest.param(slab(0, 0, 1, 1), table_mesher(4, 0.2), 1, id="taken to be lower"),
        pytest.param(box((0, 0, 0), (1, 0.5, 0.75), faces=TOP), table_mesher(4), 1, id="half seen"),
    ],
)
def test_a_tables_mesh_has_the_top_that_the_points_show(top, mesher, area):
    (table,) = objects_of([top], ("table", (0, 0, 0), (1, 1, 0.75)), mesher=mesher)
    mesh = trimesh.Trimesh(table.mesh.vertices, table.mesh.faces, process=False)
    upper = (mesh.face_normals[:, 2] > 0.99) & (mesh.triangles_center[:, 2] > table.size[2] / 2 - 1e-3)
    assert mesh.area_faces[upper].sum() / table.size[:2].prod() == pytest.approx(area, abs=0.05)
    for corners in (table.mesh.vertices, np.concatenate(table.mesh.convexes)):
        assert corners.dtype == np.float32
        np.testing.assert_allclose(np.ptp(corners, axis=0), table.size, atol=1e-3)
    assert all(trimesh.convex.convex_hull(convex).volume > 1e-6 for convex in table.mesh.convexes)
