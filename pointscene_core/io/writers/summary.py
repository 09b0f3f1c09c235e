"""A scene in words."""

from collections import Counter

import numpy as np

from pointscene_core.scene import IN_WALL, Room, Scene

_LISTED = 40  # a scene with more objects gets counts alone
_USUAL_HEIGHT = (1.0, 7.0)  # metres, of the tallest wall
_SURE = 0.8  # the score of an object that could hardly be one on its side
_OPEN = 0.5  # metres of a room's outline without a wall


def floor_area(room: Room) -> float:
    """In the square of the scene's unit."""
    corners = room.floor - room.floor[0]
    return float(np.linalg.norm(np.cross(corners, np.roll(corners, -1, axis=0)).sum(0))) / 2


def headline(scene: Scene) -> str:
    """Such as "9 objects, 4 walls, 1 room"."""
    counts = {"object": len(scene.objects), "wall": len(scene.walls), "room": len(scene.rooms)}
    if not any(counts.values()):
        return "nothing found"
    counts |= {"storey": len(scene.floors)} if len(scene.floors) > 1 else {}
    return ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())


def caution(scene: Scene) -> str:
    """Why a scene that is not empty may be wrong as a whole, or "" if it looks like the inside of a building."""
    if scene.report.caution:
        return scene.report.caution
    heights = [np.linalg.norm(wall.corners[3] - wall.corners[0]) * scene.metres_per_unit for wall in scene.walls]
    if heights and not _USUAL_HEIGHT[0] < max(heights) < _USUAL_HEIGHT[1]:
        return (
            f"the tallest wall is {max(heights):.1f} m high: "
            "check --units, --up and that the scan is indoors and has true scale"
        )
    if not (scene.objects or scene.walls) or any(o.score >= _SURE and o.label not in IN_WALL for o in scene.objects):
        return ""
    if not scene.rooms:
        return "there is neither a room nor clear furniture: check --up, and that the scan is indoors"
    if scene.up[2] < np.abs(scene.up).max():  # not +z
        return "no furniture is clear enough to confirm which way is up: check it, and the scan's scale"
    return ""


def summary(scene: Scene) -> list[str]:
    """Lines to go under the headline: the frame that was found, the rooms and the objects. Sizes are in metres."""
    if scene.report.why_empty:
        return [scene.report.why_empty]
    metres, axis = scene.metres_per_unit, int(np.abs(scene.up).argmax())
    lines = [
        f"up is {'-+'[int(scene.up[axis] > 0)]}{'xyz'[axis]}, tilted {scene.report.tilt_degrees:.1f} degrees; "
        f"parsed in {sum(scene.report.seconds.values()):.2f} s on {scene.report.device}"
    ]
    lines += [note] if (note := caution(scene)) else []
    lengths = {wall.id: float(np.linalg.norm(wall.corners[1] - wall.corners[0])) for wall in scene.walls}
    for room in scene.rooms[:_LISTED]:
        area, height = floor_area(room) * metres**2, (room.ceiling[0] - room.floor[0]) @ scene.up * metres
        perimeter = np.linalg.norm(room.floor - np.roll(room.floor, 1, axis=0), axis=1).sum()
        gap = (perimeter - sum(lengths[wall] for wall in room.walls)) * metres
        walls = f"{len(room.walls)} walls" + f", open along {gap:.1f} m" * bool(gap > _OPEN)
        lines.append(f"{room.id:>4}  {'room':<15} {area:.1f} sq m, {height:.2f} m high, {walls}")
    if len(scene.objects) > _LISTED:
        counts = Counter(item.label for item in scene.objects).most_common()
        return lines + [f"{'':>4}  {label:<15} {count} found" for label, count in counts]
    for item in sorted(scene.objects, key=lambda item: (item.label, -item.score)):
        size, center = " x ".join(f"{v:.2f}" for v in item.size * metres), ", ".join(f"{v:.2f}" for v in item.center)
        lines.append(f"{item.id:>4}  {item.label:<15} score {item.score:.2f}   {size} m   at ({center})")
    return lines
