"""plan.png: a labelled floor plan of each storey, turned so that the longest wall is square to the page."""

import textwrap
from collections import Counter
from dataclasses import replace

import numpy as np

from pointscene_core.geometry.boxes import box_corners, object_rows, span_corners, turn_about_z, wrap_angle
from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity, move_scene, upright_rotation
from pointscene_core.geometry.solids import floor_triangles, hole_corners, present_objects, solid_walls
from pointscene_core.geometry.storeys import one_storey
from pointscene_core.geometry.walls import wall_directions, wall_lengths, wall_rows
from pointscene_core.io.writers.canvas import blank, fill, png, stamp
from pointscene_core.io.writers.colors import OBSTACLE, Color, label_color
from pointscene_core.io.writers.lettering import BLEED, lettering
from pointscene_core.io.writers.plan_labels import FAINT, write_labels
from pointscene_core.io.writers.sheet import INK, MARGIN, PAPER, Sheet, mix
from pointscene_core.io.writers.summary import headline
from pointscene_core.scene import Opening, Scene, SceneObject

_WHITE: Color = (255, 255, 255)
_FLOOR: Color = (236, 231, 220)
_FLOORS: dict[str, Color] = {
    "bedroom": (228, 222, 242), "living_room": (247, 228, 212), "kitchen": (248, 243, 216),
    "bathroom": (212, 235, 242), "office": (218, 236, 218), "meeting_room": (246, 227, 232),
    "corridor": (230, 230, 232),
}  # fmt: skip
# What the legend calls each symbol, and its colour.
_SYMBOLS: dict[str, Color] = {
    "passable doorway": (70, 176, 104), "blocked doorway": label_color("door"), "window opening": label_color("window"),
    "obstacle": OBSTACLE,
}  # fmt: skip
_WIDTH = 720  # pixels, at least
_ROOM_PIXELS, _BUILDING_PIXELS, _LEGIBLE_SCALE = 840, 3600, 70  # the longer side, and pixels a metre
_UNDER_LINTELS = 1.0  # metres over their bottom at which walls are cut through
_DETAIL_SCALE = 25  # pixels a metre under which meshes and labels are left out
_SQUARE = np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]])
_MOST_DOTS, _DOT = 50_000, _SQUARE * 0.02  # metres
_LIGHT = np.array([-0.35, 0.45, 0.82])


def plan_png(scene: Scene) -> bytes:
    parts = [_heading(headline(scene), scene.report.why_empty or scene.report.caution)]
    # Points are drawn only where there are no rooms to say what was seen.
    rows = slice(0) if scene.rooms else spread_rows(len(scene.points), _MOST_DOTS)
    scene = _squared(replace(scene, points=scene.points[rows], footings=()))
    scanned = np.quantile(scene.points, (0.002, 0.998), axis=0) if len(scene.points) else scene.points
    boxes = box_corners(object_rows((*scene.objects, *scene.obstacles))).reshape(-1, 3)
    drawn = np.concatenate([scanned, boxes, *(w.corners for w in scene.walls), *(room.floor for room in scene.rooms)])
    if len(drawn):
        low, high, storeys = drawn[:, :2].min(0), drawn[:, :2].max(0), max(len(scene.floors), 1)
        side = max((high - low).max(), 4.0)
        scale = float(np.clip(_LEGIBLE_SCALE, _ROOM_PIXELS / side, _BUILDING_PIXELS / side)) / storeys**0.4
        for storey in reversed(range(storeys)):
            sheet = Sheet(low, high, scale, _WIDTH)
            heights = scene.points[:, 2] - (scene.floors[storey] if scene.floors else drawn[:, 2].min())
            sheet.fill(scene.points[(heights > 0.1) & (heights < 1.9), None, :2] + _DOT, mix(FAINT, PAPER, 0.5))
            _draw_storey(sheet, one_storey(scene, storey))
            parts += [_heading("", f"Storey {storey}")] * (storeys > 1) + [sheet.finished()]
        parts.append(_legend(scene, scale, parts[-1].shape[1]))
    width = max(part.shape[1] for part in parts)  # only headings are narrower
    return png([p if p.shape[1] == width else np.hstack([p, blank(width - p.shape[1], len(p), PAPER)]) for p in parts])


def _squared(scene: Scene) -> Scene:
    upright = Similarity(upright_rotation(scene.up), scale=scene.metres_per_unit)
    rows = wall_rows(move_scene(Scene(walls=scene.walls), upright).walls)
    x, y = wall_directions(rows)[wall_lengths(rows).argmax()] if len(rows) else (1.0, 0.0)
    turn = turn_about_z(np.eye(3), wrap_angle(np.arctan2(y, x), np.pi / 2))
    return move_scene(scene, replace(upright, rotation=turn @ upright.rotation))


def _draw_storey(sheet: Sheet, storey: Scene) -> None:
    for room in storey.rooms:
        sheet.fill(floor_triangles(room.floor, storey.up), _FLOORS.get(room.kind, _FLOOR), grow=0.5)
    footprints = box_corners(object_rows(storey.obstacles))[:, :4]
    sheet.fill(footprints, mix(OBSTACLE, _WHITE, 0.35), grow=1)  # one outline around those that overlap
    sheet.fill(footprints, mix(OBSTACLE, _WHITE, 0.62))

    # A shut door or a window is shown by its opening. The rest go lowest first, but chairs go under their tables.
    shut = {opening.object for opening in storey.openings if not opening.passable}
    objects = [item for item in present_objects(storey) if item.id not in shut]
    objects.sort(key=lambda item: (item.wall is not None, item.label != "chair", item.center[2] + item.size[2] / 2))
    walls = solid_walls(storey)
    boxes = object_rows(objects)
    things, free = list(zip(objects, boxes, box_corners(boxes), strict=True)), sum(o.wall is None for o in objects)
    for thing in things[:free]:
        _draw_object(sheet, *thing)
    standing = (wall.in_scene(span_corners(wall.boxes[wall.boxes[:, 0, 2] < _UNDER_LINTELS])) for wall in walls)
    masonry, holes = np.concatenate([np.empty((0, 8, 3)), *standing])[:, :4, :2], hole_corners(walls)
    sheet.fill(masonry, INK, grow=1)
    for opening in storey.openings:
        _draw_opening(sheet, opening, np.reshape(holes.get(opening.id, ()), (-1, 8, 3))[:, :4, :2])
    for thing in things[free:]:
        _draw_object(sheet, *thing)
    if sheet.scale > _DETAIL_SCALE:
        write_labels(sheet, storey, objects, masonry)


def _draw_object(sheet: Sheet, item: SceneObject, box: np.ndarray, corners: np.ndarray) -> None:
    color = label_color(item.label)
    sheet.fill(corners[:4], color, grow=0.6)
    sheet.fill(corners[:4], mix(color, _WHITE, 0.78), grow=-0.6)
    if item.mesh is not None and sheet.scale > _DETAIL_SCALE and box[5] > 0:  # seen from above, lower faces first
        a, b, c = turn_about_z(item.mesh.vertices, box[6]).take(item.mesh.faces.T, axis=0)
        normals = np.cross(b - a, c - a)
        normals /= np.sqrt(np.einsum("fi,fi->f", normals, normals))[:, None] + 1e-12
        heights = (a[:, 2] + b[:, 2] + c[:, 2]) / (3 * box[5]) + 0.5
        shown = np.flatnonzero(normals[:, 2] > 0.05)
        shown = shown[np.argsort(heights[shown], kind="stable")]
        lit = 0.66 + 0.2 * (normals[shown] @ _LIGHT) + 0.18 * heights[shown]
        shades = np.outer(lit, mix(color, _WHITE, 0.5)).clip(0, 255)
        sheet.fill(np.stack([a[shown], b[shown], c[shown]], axis=1) + box[:3], shades, grow=0.4)
    sheet.stroke(corners[1:3], mix(color, INK, 0.25), 2.5)  # the front


def _draw_opening(sheet: Sheet, opening: Opening, gaps: np.ndarray) -> None:
    """Its `gaps` [K, 4, 2] in walls, with a line for the threshold, the leaf or the pane. No door's swing is known."""
    color, (left, right) = _SYMBOLS[_symbol(opening)], opening.corners[:2, :2]
    sheet.fill(gaps, mix(color, _WHITE, 0.75), grow=1.5)
    across = (right - left)[::-1] * (-1, 1) / (np.linalg.norm(right - left) + 1e-12)
    inward = across * ((gaps - left) @ across).mean() if len(gaps) else 0
    sheet.stroke(np.array([left, right]) + inward, color, 2 if opening.passable or opening.kind == "window" else 4)


def _symbol(opening: Opening) -> str:
    if opening.kind == "window":
        return "window opening"
    return "passable doorway" if opening.passable else "blocked doorway"


def _heading(title: str, note: str) -> np.ndarray:
    lines = [(title, 22, INK)] * bool(title) + [(line, 15, FAINT) for line in textwrap.wrap(note, 90)]
    canvas, top = blank(_WIDTH, 18 + sum(size + 12 for _, size, _ in lines), PAPER), 18
    for text, size, color in lines:
        stamp(canvas, lettering(text, size), (MARGIN // 2 - BLEED, top), color)
        top += size + 12
    return canvas


def _legend(scene: Scene, scale: float, width: int) -> np.ndarray:
    """A scale bar, then each class and symbol with its count."""
    metres = max((n for n in (0.5, 1, 2, 5, 10, 20, 50, 100) if n * scale <= 320), default=0.1)
    labels = Counter(item.label for item in scene.objects).most_common()
    symbols = Counter([*map(_symbol, scene.openings), *["obstacle"] * len(scene.obstacles)]).most_common()
    entries = [(label.replace("_", " "), count, label_color(label)) for label, count in labels]
    entries += [(symbol, count, _SYMBOLS[symbol]) for symbol, count in symbols]
    columns, left = (width - MARGIN) // 165, MARGIN // 2
    canvas, right = blank(width, 44 + 24 * -(-len(entries) // columns), PAPER), left + round(metres * scale)
    for corner, size in (((left, 4), (2, 10)), ((left, 12), (right - left, 2)), ((right, 4), (2, 10))):
        fill(canvas, _SQUARE * size + corner, INK)
    stamp(canvas, lettering(f"{metres:g} m", 13), (right + 8, 0), INK)
    for index, (name, count, color) in enumerate(entries):
        x, y = left + 165 * (index % columns), 34 + 24 * (index // columns)
        fill(canvas, _SQUARE * 13 + (x, y), color)
        fill(canvas, _SQUARE * 13 + (x, y), mix(color, _WHITE, 0.5), grow=-1)
        stamp(canvas, lettering(f"{name} ({count})", 13), (x + 16, y - 2), INK)
    return canvas
