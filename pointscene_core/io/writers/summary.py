"""A scene in words."""

from collections import Counter

import numpy as np

from pointscene_core.scene import Room, Scene

_LISTED = 40  # a scene with more objects gets counts alone
_OPEN = 0.5  # metres of a room's outline without a wall


def floor_area(room: Room) -> float:
    """In the square of the scene's unit."""
    corners = room.floor - room.floor[0]
    return float(np.linalg.norm(np.cross(corners, np.roll(corners, -1, axis=0)).sum(0))) / 2


def room_name(room: Room) -> str:
    return "room" if room.kind == "other" else room.kind


def headline(scene: Scene) -> str:
    """Such as "9 objects, 4 walls, 1 room"."""
    counts = {"object": len(scene.objects), "wall": len(scene.walls), "room": len(scene.rooms)}
    if not any(counts.values()):
        return "nothing found"
    counts |= {"storey": len(scene.floors)} if len(scene.floors) > 1 else {}
    return ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())


def summary(scene: Scene) -> list[str]:
    """Lines to go under the headline: the frame that was found, then rooms, doorways and objects, sized in metres."""
    if scene.report.why_empty:
        return [scene.report.why_empty]
    metres, axis = scene.metres_per_unit, int(np.abs(scene.up).argmax())
    lines = [
        f"up is {'-+'[int(scene.up[axis] > 0)]}{'xyz'[axis]}, tilted {scene.report.tilt_degrees:.1f} degrees; "
        f"parsed in {sum(scene.report.seconds.values()):.2f} s on {scene.report.device}"
    ]
    lines += [scene.report.caution] if scene.report.caution else []
    if scene.footings:
        lines.append(f"the floor plan is blocked by what is over {100 * scene.report.least_step:.0f} cm high")
    lengths = {wall.id: float(np.linalg.norm(wall.corners[1] - wall.corners[0])) for wall in scene.walls}
    for room in scene.rooms[:_LISTED]:
        area, height = floor_area(room) * metres**2, (room.ceiling[0] - room.floor[0]) @ scene.up * metres
        perimeter = np.linalg.norm(room.floor - np.roll(room.floor, 1, axis=0), axis=1).sum()
        gap = (perimeter - sum(lengths[wall] for wall in room.walls)) * metres
        walls = f"{len(room.walls)} walls" + f", open along {gap:.1f} m" * bool(gap > _OPEN)
        lines.append(f"{room.id:>4}  {room_name(room):<15} {area:.1f} sq m, {height:.2f} m high, {walls}")
    for doorway in [opening for opening in scene.openings if opening.kind == "doorway"][:_LISTED]:
        width = np.linalg.norm(doorway.corners[1] - doorway.corners[0]) * metres
        joins = f", joins {' and '.join(map(str, doorway.rooms))}" * (len(doorway.rooms) > 1)
        state = "passable" if doorway.passable else "blocked"
        lines.append(f"{doorway.id:>4}  {'doorway':<15} {width:.2f} m wide, {state}{joins}")
    if len(scene.objects) > _LISTED:
        counts = Counter(item.label for item in scene.objects).most_common()
        return lines + [f"{'':>4}  {label:<15} {count} found" for label, count in counts]
    for item in sorted(scene.objects, key=lambda item: (item.label, -item.score)):
        size, center = " x ".join(f"{v:.2f}" for v in item.size * metres), ", ".join(f"{v:.2f}" for v in item.center)
        lines.append(f"{item.id:>4}  {item.label:<15} score {item.score:.2f}   {size} m   at ({center})")
    return lines
