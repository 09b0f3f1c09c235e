"""What a robot must know at once, read from the current points whatever is believed of the parts around them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pointscene_core.assemble.obstacles import find_obstacles
from pointscene_core.assemble.rooms.layout import REACH
from pointscene_core.assemble.rooms.passage import passable
from pointscene_core.geometry.boxes import object_rows
from pointscene_core.geometry.similarity import lift_scene
from pointscene_core.geometry.walls import wall_bounds, wall_rows
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.scene import Footing, Obstacle, Scene
from pointscene_core.tracking.tile_cache import storey_heights
from pointscene_core.tracking.tracker import Tracker
from pointscene_core.tracking.tracks import Track
from pointscene_core.tracking.window import Window


def update_hazards(tracker: Tracker, storeys: Sequence[Storey], footings: Sequence[Footing], window: Window) -> None:
    """Put obstacles around all in `window` that no reported part covers, and say which doorways are passable."""
    tracks = {kind: tracker.shown(kind, window.grown(REACH)) for kind in ("objects", "walls", "openings", "rooms")}
    obstacles: list[Obstacle] = []
    for number, (bottom, top) in enumerate(storey_heights(storeys)):
        storey, footing = storeys[number], footings[number]
        if not len(storey.points):
            continue
        own = {kind: [track for track in each if bottom <= track.box[2] < top] for kind, each in tracks.items()}
        for room in own.pop("rooms"):
            if room.part.storey != number:  # the map has gained or lost one under it
                room.set(replace(room.part, storey=number))
        objects, walls, openings = (tuple(track.part for track in each) for each in own.values())
        flat = lift_scene(Scene(objects, walls, openings=openings), lambda at, ground=storey.ground: -ground.at(at))  # type: ignore[misc]
        found = find_obstacles(
            storey.columns, footing, object_rows(flat.objects), wall_rows(flat.walls), flat.openings, 1
        )
        obstacles += lift_scene(Scene(obstacles=found), storey.ground.at).obstacles
        _update_doorways(own["openings"], flat, storey, footing, window)
    tracker.set_obstacles(obstacles, window)


def _update_doorways(tracks: Sequence[Track], flat: Scene, storey: Storey, footing: Footing, window: Window) -> None:
    """`tracks` are those of the openings of a storey's `flat` scene."""
    rows = wall_rows(flat.openings)  # type: ignore[arg-type]
    is_gaping = np.array([track.part.kind == "doorway" and not track.is_shut for track in tracks], bool)
    asked, is_free = is_gaping & window.touches(wall_bounds(rows)), np.zeros(len(rows), bool)
    if asked.any():
        is_free[asked] = passable(rows[asked], flat.objects, storey.columns, footing)
    # One at the window's edge keeps its answer: nothing has changed there, and half of its floor is missing.
    for k in np.flatnonzero(window.encloses(wall_bounds(rows, REACH))).tolist():
        if tracks[k].part.passable != is_free[k]:
            tracks[k].set(replace(tracks[k].part, passable=bool(is_free[k])))
