"""What a robot must know at once, read from the current points whatever is believed of the parts around them."""

from collections.abc import Sequence
from dataclasses import replace

from pointscene_core.assemble.obstacles import find_obstacles
from pointscene_core.assemble.rooms.layout import REACH
from pointscene_core.assemble.rooms.passage import is_passable
from pointscene_core.geometry.boxes import object_rows
from pointscene_core.geometry.similarity import lift_scene
from pointscene_core.geometry.walls import wall_bounds, wall_rows
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.scene import Footing, Obstacle, Scene
from pointscene_core.tracking.tile_cache import storey_heights
from pointscene_core.tracking.tracker import Tracker
from pointscene_core.tracking.window import Window


def update_hazards(tracker: Tracker, storeys: Sequence[Storey], footings: Sequence[Footing], window: Window) -> None:
    """Put obstacles around all in `window` that no reported part covers, and say which doorways are passable."""
    tracks = {kind: tracker.shown(kind, window.grown(REACH)) for kind in ("objects", "walls", "openings")}
    obstacles: list[Obstacle] = []
    for storey, footing, (bottom, top) in zip(storeys, footings, storey_heights(storeys), strict=True):
        if not len(storey.points):
            continue
        own = {kind: [track for track in each if bottom <= track.box[2] < top] for kind, each in tracks.items()}
        objects, walls, openings = (tuple(track.part for track in each) for each in own.values())
        flat = lift_scene(Scene(objects, walls, openings=openings), lambda at, ground=storey.ground: -ground.at(at))  # type: ignore[misc]
        found = find_obstacles(
            storey.columns, footing, object_rows(flat.objects), wall_rows(flat.walls), flat.openings, 1
        )
        obstacles += lift_scene(Scene(obstacles=found), storey.ground.at).obstacles
        rows = wall_rows(flat.openings)  # type: ignore[arg-type]
        for track, row, is_near in zip(own["openings"], rows, window.touches(wall_bounds(rows)), strict=True):
            if is_near and track.part.kind == "doorway":
                # The points of one that reaches out of the window can block it, but are too few to free it.
                is_free = is_passable(row, flat, storey.columns, footing)
                if is_free != track.part.passable and (not is_free or window.encloses(wall_bounds(row[None]))[0]):
                    track.set(replace(track.part, passable=is_free))
    tracker.set_obstacles(obstacles, window)
