"""The handles by which the selected box is moved, turned and resized."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import viser

from pointscene_core.geometry.boxes import EDGES, UNIT_CORNERS, box_corners, turn_about_z, wrap_angle
from pointscene_core.scene import SceneObject
from pointscene_core.viewer.corrections import FARTHEST, THINNEST, box_of
from pointscene_core.viewer.picking import Ray, nearest_along

# The outward direction of each side, and where its knob sits on a box of side 1: all are in sight from above.
SIDES = (
    ((1, 0, 0), (0.5, 0, 0.5)),
    ((-1, 0, 0), (-0.5, 0, 0.5)),
    ((0, 1, 0), (0, 0.5, 0.5)),
    ((0, -1, 0), (0, -0.5, 0.5)),
    ((0, 0, 1), (-0.5, -0.5, 0.5)),
    ((0, 0, -1), (-0.5, -0.5, -0.5)),
)
KNOB = 0.06  # metres of radius
GIZMO = 60.0  # pixels
_COLOR, _UPRIGHT_COLOR = (255, 0, 140), (40, 90, 255)
_FRONT = np.array([[[0.5, -0.5, -0.5], [0.5, 0.5, 0.5]], [[0.5, 0.5, -0.5], [0.5, -0.5, 0.5]]])  # a cross on it


class Handles:
    """They show a box while it is dragged, and call `released` with the object that was grabbed and its new box [7]."""

    def __init__(self, client: viser.ClientHandle, released: Callable[[SceneObject, np.ndarray], None]) -> None:
        self._client, self._released = client, released
        self._item: SceneObject | None = None
        self._grabbed: SceneObject | None = None
        self._grip = 0.0
        page, limits = client.scene, ((-FARTHEST, FARTHEST),) * 3
        self._outline = page.add_line_segments(
            "/selected", box_corners(np.ones((1, 7)))[0, EDGES], _COLOR, thickness=3.0, thickness_units="screen"
        )
        self._gizmo = page.add_transform_controls(
            "/gizmo", GIZMO, fixed=True, active_axes=(True, True, False), depth_test=False, translation_limits=limits
        )
        self._gizmo.on_update(self._move)
        self._knobs = []
        for number, (outward, _) in enumerate(SIDES):
            color = _UPRIGHT_COLOR if outward[2] else _COLOR
            self._knobs.append(page.add_icosphere(f"/knob_{number}", KNOB, color, subdivisions=2, cast_shadow=False))
            self._knobs[-1].on_drag(partial(self._resize, number))
        self.show(None)

    def show(self, item: SceneObject | None) -> None:
        self._item = item
        if self._grabbed:
            return
        if item:
            self._place(box_of(item), gizmo=True)
        for node in (self._outline, self._gizmo, *self._knobs):
            node.visible = item is not None

    def _place(self, box: np.ndarray, gizmo: bool) -> None:
        def placed(own: Any) -> np.ndarray:
            return turn_about_z(own * box[3:6], box[6]) + box[:3]

        self._outline.points = placed(np.concatenate([UNIT_CORNERS[EDGES], _FRONT])).astype(np.float32)
        for knob, (_, seat) in zip(self._knobs, SIDES, strict=True):
            knob.position = placed(seat)
        if gizmo:
            self._gizmo.position, self._gizmo.wxyz = box[:3], (np.cos(box[6] / 2), 0.0, 0.0, np.sin(box[6] / 2))

    async def _move(self, event: viser.TransformControlsEvent) -> None:
        if (box := self._grab(event.phase)) is not None:
            w, _, _, z = self._gizmo.wxyz
            box[:2], box[6] = self._gizmo.position[:2], wrap_angle(2 * np.arctan2(z, w))
            self._drag(event.phase, box, gizmo=False)

    async def _resize(self, side: int, event: viser.SceneNodeDragEvent) -> None:
        if (box := self._grab(event.phase)) is None:
            return
        (outward, seat), eye = np.array(SIDES[side]), self._client.camera.position
        sight = np.array(event.end_position) - eye
        axis, column = turn_about_z(outward, box[6]), 3 + int(np.abs(outward).argmax())
        knob = turn_about_z(seat * box[3:6], box[6]) + box[:3]
        reached = nearest_along(Ray(eye, sight / np.linalg.norm(sight)), knob, axis)
        self._grip = reached if event.phase == "start" else self._grip
        growth = max(reached - self._grip, THINNEST - box[column])
        box[:3] += axis * growth / 2
        box[column] += growth
        self._drag(event.phase, box, gizmo=True)

    def _grab(self, phase: str) -> np.ndarray | None:
        """The box [7] as it was when the drag began."""
        self._grabbed = self._item if phase == "start" else self._grabbed
        return box_of(self._grabbed) if self._grabbed else None

    def _drag(self, phase: str, box: np.ndarray, gizmo: bool) -> None:
        self._place(box, gizmo)
        if phase == "end" and (item := self._grabbed):
            self._grabbed = None
            self.show(self._item)
            if not np.allclose(box, box_of(item), rtol=0, atol=1e-3):
                self._released(item, box)
