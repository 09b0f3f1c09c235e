"""The texts on a storey's plan. Each lies on or beside what it names, or is left out."""

from collections.abc import Sequence

import numpy as np
import shapely

from pointscene_core.geometry.boxes import box_corners, object_rows
from pointscene_core.geometry.solids import WALL_THICKNESS
from pointscene_core.io.writers.colors import Color, label_color
from pointscene_core.io.writers.lettering import text_size
from pointscene_core.io.writers.sheet import INK, Sheet, mix
from pointscene_core.io.writers.summary import floor_area, room_name
from pointscene_core.scene import Room, Scene, SceneObject

FAINT: Color = (112, 116, 124)
_OVERHANG = 1.15  # times an object's length that its label may take


def write_labels(sheet: Sheet, storey: Scene, drawn: Sequence[SceneObject], masonry: np.ndarray) -> None:
    """`drawn` are the objects that the plan shows, those underneath first, and `masonry` [K, 4, 2] its walls."""
    size = int(np.clip(sheet.scale / 7, 11, 14))
    footprints = shapely.polygons(box_corners(object_rows((*drawn, *storey.obstacles)))[:, :4, :2])
    solid = shapely.STRtree([*footprints[: len(drawn)], *shapely.polygons(masonry)])
    floors = [shapely.make_valid(shapely.Polygon(room.floor[:, :2])) for room in storey.rooms]
    things = shapely.STRtree([*solid.geometries, *footprints[len(drawn) :]])
    for room, floor in zip(storey.rooms, floors, strict=True):
        _name_room(sheet, room, floor, things, size + 2)
    for row in reversed(range(len(drawn))):
        above = [other for other in solid.query(footprints[row], "intersects") if other > row]
        _name_object(sheet, drawn[row], footprints[row], solid, above, size)
    for opening in storey.openings:
        _write_along(sheet, f"{opening.kind} {opening.id}", opening.corners[:2, :2], (1, -1), solid, size, FAINT)
    building = shapely.STRtree(floors)
    walled = {wall for room in storey.rooms for wall in room.walls}
    for wall in (wall for wall in storey.walls if wall.id in walled):
        left, right = wall.corners[:2, :2]
        if not len(building.query(shapely.Point((left + right) / 2 - wall.normal[:2] / 2), "intersects")):
            _write_along(
                sheet, f"{np.linalg.norm(right - left):.2f} m", wall.corners[:2, :2], (-1,), solid, size - 1, FAINT
            )


def _name_room(sheet: Sheet, room: Room, floor: shapely.Geometry, things: shapely.STRtree, size: int) -> None:
    """As fully as fits on its floor, where the floor is clearest."""
    if not floor.area:
        return
    low, high = np.reshape(floor.bounds, (2, 2))
    spots = np.stack(np.meshgrid(*np.linspace(low, high, 15)[1:-1].T), -1).reshape(-1, 2)
    spots = np.vstack([spots[shapely.contains_xy(floor, *spots.T)], floor.point_on_surface().coords])
    clutter = shapely.GeometryCollection([floor.boundary, *things.geometries[things.query(floor)]])
    spots = spots[np.argsort(-shapely.distance(shapely.points(spots), clutter), kind="stable")]
    name = f"{_words(room_name(room))} {room.id}"
    shapely.prepare(floor)
    for text in (f"{name}\n{floor_area(room):.1f} sq m", name, str(room.id)):
        for upright in (False, True):
            half = np.array(text_size(text, size))[:: -1 if upright else 1] / 2 / sheet.scale
            fits = shapely.contains(floor, shapely.box(*(spots - half).T, *(spots + half).T))
            if sheet.write(text, spots[fits], size, INK, upright):
                return


def _name_object(
    sheet: Sheet, item: SceneObject, footprint: shapely.Polygon, solid: shapely.STRtree, above: list[int], size: int
) -> None:
    """On the part that the rows `above` of `solid` leave, or beside it if it is flat; by its id if it is small."""
    name, color = _words(item.label), mix(label_color(item.label), INK, 0.85)
    text, corners = f"{name} {item.id}", shapely.get_coordinates(footprint)
    if item.size[:2].min() * sheet.scale < size:
        ends = corners[[2, 1]] if item.size[0] < item.size[1] else corners[[1, 0]]
        if _write_along(sheet, text, ends, (1,), solid, size, color):
            return
    shown = footprint - shapely.union_all(solid.geometries[above]) if above else footprint
    if shown.area * sheet.scale**2 < 2 * size**2:
        return
    shown = max(shapely.get_parts(shown), key=lambda part: part.area)
    middle = np.array((shown.centroid if shown.contains(shown.centroid) else shown.point_on_surface()).coords)
    width, height = np.ptp(np.reshape(shown.bounds, (2, 2)), axis=0) * sheet.scale * _OVERHANG
    for words, upright in ((text, False), (f"{name}\n{item.id}", False), (text, True), (str(item.id), False)):
        length, lines = text_size(words, size)
        fits = length <= height if upright else length <= width and lines <= max(height, size + 4)
        if fits and sheet.write(words, middle, size, color, upright):
            return


def _write_along(
    sheet: Sheet, text: str, face: np.ndarray, sides: Sequence[int], solid: shapely.STRtree, size: int, color: Color
) -> bool:
    """Beside a `face` [2, 2] from left to right, if it is long enough, and over nothing `solid`.

    Side 1 is before the face, and -1 behind its wall.
    """
    along, (width, height) = face[1] - face[0], text_size(text, size)
    length, upright = float(np.linalg.norm(along)), bool(abs(along[1]) > abs(along[0]))
    if not length or width > _OVERHANG * length * sheet.scale:
        return False
    before = np.array([along[1], -along[0]]) / length
    half = np.array((height, width) if upright else (width, height)) / 2 / sheet.scale
    offsets = [side * (np.abs(before) @ half + WALL_THICKNESS * (1.3 if side < 0 else 0.2)) for side in sides]
    places = face.mean(0) + np.outer(offsets, before)
    covered = solid.query(shapely.box(*(places - 0.9 * half).T, *(places + 0.9 * half).T), "intersects")[0]
    return sheet.write(text, np.delete(places, covered, axis=0), size, color, upright)


def _words(label: str) -> str:
    return " ".join(label.replace("_", " ").split())
