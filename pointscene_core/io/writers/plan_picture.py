"""plan.png: a labelled floor plan of each storey, turned so that the longest wall is square to the page."""

import io
import textwrap
from collections import Counter
from dataclasses import replace

import numpy as np
import shapely
from PIL import Image, ImageDraw

from pointscene_core.geometry.boxes import box_corners, object_rows, turn_about_z, wrap_angle
from pointscene_core.geometry.similarity import Similarity, move_scene, upright_rotation
from pointscene_core.geometry.walls import wall_directions, wall_lengths, wall_rows
from pointscene_core.io.writers.colors import Color, label_color
from pointscene_core.io.writers.sheet import INK, MARGIN, PAPER, Sheet, font, mix
from pointscene_core.io.writers.summary import floor_area, headline
from pointscene_core.scene import OPENINGS, Scene, SceneObject, Wall

WALL_THICKNESS = 0.12  # metres, as drawn
_FLOOR: Color = (238, 233, 223)
_FAINT: Color = (122, 126, 134)
_WHITE: Color = (255, 255, 255)
_WIDTH = 900  # pixels, at least
_ROOM_PIXELS, _BUILDING_PIXELS, _LEGIBLE_SCALE = 1200, 3600, 70  # the longer side, and pixels a metre
_LIGHT = np.array([-0.35, 0.45, 0.82])


def plan_png(scene: Scene) -> bytes:
    parts = [_heading(headline(scene), scene.report.why_empty or scene.report.caution)]
    scene = _squared(scene)
    scanned = np.quantile(scene.points, (0.002, 0.998), axis=0) if len(scene.points) else scene.points
    drawn = np.concatenate([scanned, *box_corners(object_rows(scene.objects)), *(w.corners for w in scene.walls)])
    if len(drawn):
        low, high = drawn[:, :2].min(0), drawn[:, :2].max(0)
        side, floors = max((high - low).max(), 4.0), scene.floors or (float(drawn[:, 2].min()),)
        scale = float(np.clip(_LEGIBLE_SCALE, _ROOM_PIXELS / side, _BUILDING_PIXELS / side)) / len(floors) ** 0.4
        for storey in reversed(range(len(floors))):
            sheet = Sheet(low, high, scale, _WIDTH)
            _draw_storey(sheet, _storey_of(scene, floors, storey))
            parts += [_heading("", f"Storey {storey}")] * (len(floors) > 1) + [sheet.finished()]
        parts.append(_legend(scene, scale, parts[-1].width))
    page = Image.new("RGB", (max(part.width for part in parts), sum(part.height for part in parts)), PAPER)
    for part, top in zip(parts, np.cumsum([0] + [part.height for part in parts]).tolist(), strict=False):
        page.paste(part, (0, top))
    page.save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def _squared(scene: Scene) -> Scene:
    upright = Similarity(upright_rotation(scene.up), scale=scene.metres_per_unit)
    rows = wall_rows(move_scene(Scene(walls=scene.walls), upright).walls)
    x, y = wall_directions(rows)[wall_lengths(rows).argmax()] if len(rows) else (1.0, 0.0)
    turn = turn_about_z(np.eye(3), wrap_angle(np.arctan2(y, x), np.pi / 2))
    return move_scene(scene, replace(upright, rotation=turn @ upright.rotation))


def _storey_of(scene: Scene, floors: tuple[float, ...], storey: int) -> Scene:
    """One storey of an upright scene. The z of its points is their height over the ground."""
    bottom, top = (-np.inf, *floors[1:], np.inf)[storey : storey + 2]
    points = scene.points - (0, 0, floors[storey])
    if scene.footings:
        points = points[scene.rows_of(storey)]
        points[:, 2] = scene.footings[storey].heights
    return Scene(
        objects=tuple(item for item in scene.objects if bottom <= item.center[2] < top),
        walls=tuple(wall for wall in scene.walls if bottom <= wall.corners[:, 2].mean() < top),
        rooms=tuple(room for room in scene.rooms if room.storey == storey),
        points=points[(points[:, 2] > -0.1) & (points[:, 2] < 1.9)],
    )


def _draw_storey(sheet: Sheet, scene: Scene) -> None:
    for room in scene.rooms:
        sheet.fill(room.floor, _FLOOR)
    standing = scene.points[:, 2] > 0.1
    sheet.stipple(scene.points[~standing], 0.12, (196, 186, 166), 0.22)
    sheet.stipple(scene.points[standing], 0.04, _FAINT, 0.5)
    walls = {wall.id: wall for wall in scene.walls}
    boxes = object_rows(scene.objects)
    footprints = box_corners(boxes)[:, :4, :2]
    # Lowest first, but chairs go under their tables.
    for row in np.lexsort((boxes[:, 2] + boxes[:, 5] / 2, [item.label != "chair" for item in scene.objects])):
        if scene.objects[row].wall not in walls:
            _draw_object(sheet, scene.objects[row], boxes[row], footprints[row])
    _draw_walls(sheet, scene.walls)
    for item, footprint in zip(scene.objects, footprints, strict=True):
        if item.wall in walls:
            _draw_opening(sheet, item, footprint, walls[item.wall], wall_rows(scene.walls))
    if sheet.scale > 25:
        _write_labels(sheet, scene, boxes, walls)


def _draw_object(sheet: Sheet, item: SceneObject, box: np.ndarray, footprint: np.ndarray) -> None:
    color = label_color(item.label)
    sheet.fill(footprint, (*mix(color, _WHITE, 0.72), 215 if item.mesh is None else 130))
    if item.mesh is not None and sheet.scale > 25:  # seen from above, lower faces first
        triangles = (turn_about_z(item.mesh.vertices, box[6]) + box[:3])[item.mesh.faces]
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        heights = (triangles[:, :, 2].mean(1) - box[2]) / box[5] + 0.5
        shown = np.flatnonzero(normals[:, 2] > 0.05)
        shown = shown[np.argsort(heights[shown], kind="stable")]
        lit = 0.62 + 0.2 * (normals[shown] @ _LIGHT) + 0.22 * heights[shown]
        sheet.fill_each(triangles[shown], (np.outer(lit, mix(color, _WHITE, 0.45))).clip(0, 255))
    sheet.stroke(footprint, color, 1.5, closed=True)
    sheet.stroke(footprint[1:3], mix(color, INK, 0.25), 3.5)  # the front


def _draw_walls(sheet: Sheet, walls: tuple[Wall, ...]) -> None:
    """Each is a band behind its face, with the corner filled where another begins."""
    thickness = max(WALL_THICKNESS, 2 / sheet.scale)
    lefts = np.array([wall.corners[0] for wall in walls])
    for wall in walls:
        left, right, back = wall.corners[0], wall.corners[1], -thickness * wall.normal
        sheet.fill(np.array([left, right, right + back, left + back]), INK)
        for row in np.flatnonzero(np.abs(lefts - right)[:, :2].max(1) < 0.05):
            other = -thickness * walls[row].normal
            mitre = (back + other) / max(1 + wall.normal @ walls[row].normal, 0.3)
            sheet.fill(right + np.array([np.zeros(3), back, mitre, other]), INK)


def _draw_opening(sheet: Sheet, item: SceneObject, footprint: np.ndarray, wall: Wall, rows: np.ndarray) -> None:
    """A gap in the wall that holds a pane or a leaf. Which way a door swings is not known."""
    start, normal = wall.corners[0, :2], wall.normal[:2]
    along = np.array([-normal[1], normal[0]])
    reach = (footprint - start) @ along
    ends = start + np.outer([reach.min(), reach.max()], along)

    # In a partition, the gap goes through to the face behind.
    spans = (rows[:, :4].reshape(-1, 2, 2) - ends.mean(0)) @ np.array([along, -normal]).T
    behind = spans[(spans[:, 0, 0] < 0) & (spans[:, 1, 0] > 0), :, 1].mean(1)
    depth = behind[behind < 0.4].max(initial=WALL_THICKNESS)

    def band(front: float, back: float) -> np.ndarray:
        return np.concatenate([ends - front * depth * normal, (ends - back * depth * normal)[::-1]])

    color = label_color(item.label)
    sheet.fill(band(-0.1, 1.1), _FLOOR if item.label == "door" else PAPER)
    if item.label == "door":
        sheet.fill(band(0.3, 0.7), color)
    else:
        sheet.fill(band(0, 1), mix(color, _WHITE, 0.75))
        sheet.stroke(band(0, 1), color, 1.5, closed=True)
        sheet.stroke(band(0.5, 0.5)[:2], color, 1.5)


def _write_labels(sheet: Sheet, scene: Scene, boxes: np.ndarray, walls: dict[int, Wall]) -> None:
    size = int(np.clip(sheet.scale / 8, 11, 18))
    line = (size + 5) / sheet.scale
    steps = line * np.array([(0, 0), (0, 1), (0, -1), (2, 0), (-2, 0), (0, 2), (0, -2)])
    for row in np.argsort(boxes[:, 3] * boxes[:, 4], kind="stable"):  # small objects have the least room to spare
        item, box = scene.objects[row], boxes[row]
        flat = item.label in OPENINGS or box[3:5].min() * sheet.scale < size
        across = (
            walls[item.wall].normal[:2] if item.wall in walls else turn_about_z(np.eye(2)[box[3:5].argmin()], box[6])
        )
        place = box[:2] + across * (box[3:5].min() / 2 + 0.7 * line) * flat
        upright = abs(across[0]) > 0.8 and box[3:5].min() * sheet.scale < 5 * size < box[3:5].max() * sheet.scale
        text = f"{item.label.replace('_', ' ')} {item.id}"
        sheet.write(text, place + steps, size, mix(label_color(item.label), INK, 0.75), upright)
    floors = [shapely.Polygon(room.floor[:, :2]) for room in scene.rooms]
    for room, floor in zip(scene.rooms, floors, strict=True):
        sheet.write(f"room {room.id}, {floor_area(room):.1f} sq m", _clear_places(floor, boxes), size + 2, INK)
    for wall in scene.walls:  # lengths go on the outside of the building
        length, middle = float(np.linalg.norm(wall.corners[1] - wall.corners[0])), wall.corners[:2].mean(0)
        if length * sheet.scale > 6 * size and not shapely.contains_xy(floors, *(middle - 0.5 * wall.normal)[:2]).any():
            place = middle - wall.normal * (WALL_THICKNESS + 0.9 * line)
            sheet.write(f"{length:.2f} m", [place], size - 1, _FAINT, abs(wall.normal[0]) > 0.8)


def _clear_places(room: shapely.Polygon, boxes: np.ndarray) -> np.ndarray:
    """Spots [S, 2] on a room's floor, those farthest from its walls and furniture first."""
    low, high = np.reshape(room.bounds, (2, 2))
    spots = np.stack(np.meshgrid(*np.linspace(low, high, 17)[1:-1].T), -1).reshape(-1, 2)
    spots = spots[shapely.contains_xy(room, *spots.T)]
    near = boxes[((boxes[:, :2] > low) & (boxes[:, :2] < high)).all(1)]
    obstacles = shapely.GeometryCollection([room.exterior, *map(shapely.Polygon, box_corners(near)[:, :4, :2])])
    return spots[np.argsort(-shapely.distance(shapely.points(spots), obstacles), kind="stable")]


def _heading(title: str, note: str) -> Image.Image:
    lines = [(title, 26, INK)] * bool(title) + [(line, 17, _FAINT) for line in textwrap.wrap(note, 90)]
    image = Image.new("RGB", (_WIDTH, 28 + sum(size + 12 for _, size, _ in lines)), PAPER)
    top = 24
    for text, size, color in lines:
        ImageDraw.Draw(image).text((MARGIN // 2, top), text, color, font(size))
        top += size + 12
    return image


def _legend(scene: Scene, scale: float, width: int) -> Image.Image:
    """A scale bar, then each class with its count."""
    metres = max(length for length in (0.1, 0.5, 1, 2, 5, 10, 20, 50, 100) if length * scale <= 320)
    counts = Counter(item.label for item in scene.objects).most_common()
    columns, left = (width - MARGIN) // 180, MARGIN // 2
    image = Image.new("RGB", (width, 64 + 28 * -(-len(counts) // columns)), PAPER)
    draw, right = ImageDraw.Draw(image), left + round(metres * scale)
    draw.line([(left, 4), (left, 12), (right, 12), (right, 4)], INK, 2)
    draw.text((right + 10, 9), f"{metres:g} m", INK, font(15), "lm")
    for index, (label, count) in enumerate(counts):
        x, y, color = left + 180 * (index % columns), 48 + 28 * (index // columns), label_color(label)
        draw.rounded_rectangle((x, y - 8, x + 16, y + 8), 3, mix(color, _WHITE, 0.45), color)
        draw.text((x + 24, y), f"{label.replace('_', ' ')} ({count})", INK, font(15), "lm")
    return image
