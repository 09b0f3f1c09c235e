"""A scene in words."""

from collections import Counter

import numpy as np

from pointscene_core.scene import Room, Scene

_LISTED = 40  # a scene with more objects gets counts alone
_USUAL_HEIGHT = (1.0, 7.0)  # metres, of the tallest wall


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


def summary(scene: Scene) -> list[str]:
    """Lines to go under the headline: the frame that was found, the rooms and the objects. Sizes are in metres."""
    if scene.report.why_empty:
        return [scene.report.why_empty]
    metres, axis = scene.metres_per_unit, int(np.abs(scene.up).argmax())
    lines = [
        f"up is {'-+'[int(scene.up[axis] > 0)]}{'xyz'[axis]}, tilted {scene.report.tilt_degrees:.1f} degrees; "
        f"parsed in {sum(scene.report.seconds.values()):.2f} s on {scene.report.device}"
    ]
    tallest = metres * max((np.linalg.norm(w.corners[3] - w.corners[0]) for w in scene.walls), default=0.0)
    if scene.walls and not _USUAL_HEIGHT[0] < tallest < _USUAL_HEIGHT[1]:
        lines.append(f"the tallest wall is {tallest:.1f} m high: check --units, --up and that the scan has true scale")
    for room in scene.rooms[:_LISTED]:
        area, height = floor_area(room) * metres**2, (room.ceiling[0] - room.floor[0]) @ scene.up * metres
        lines.append(f"{room.id:>4}  {'room':<15} {area:.1f} sq m, {height:.2f} m high, {len(room.walls)} walls")
    if len(scene.objects) > _LISTED:
        counts = Counter(item.label for item in scene.objects).most_common()
        return lines + [f"{'':>4}  {label:<15} {count} found" for label, count in counts]
    for item in sorted(scene.objects, key=lambda item: (item.label, -item.score)):
        size, center = " x ".join(f"{v:.2f}" for v in item.size * metres), ", ".join(f"{v:.2f}" for v in item.center)
        lines.append(f"{item.id:>4}  {item.label:<15} score {item.score:.2f}   {size} m   at ({center})")
    return lines
