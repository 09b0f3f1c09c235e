"""A scene's objects as a user corrects them, with undo."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pointscene_core.data.own.labels import tidy_label
from pointscene_core.errors import InputError
from pointscene_core.geometry.boxes import object_rows, yaw_quaternions
from pointscene_core.geometry.similarity import Similarity, move_scene, scale_mesh, upright_rotation
from pointscene_core.scene import LABELS, Scene, SceneObject
from pointscene_core.viewer.relations import related

CERTAIN = 1.0  # the score of an object that a user has changed or confirmed
THINNEST = 0.01  # metres: no side of a corrected box is shorter
LONGEST_NAME = 60  # characters
FARTHEST = 5000.0  # metres from the origin: past the largest cloud that is parsed, wherever that is shown
_NEAR_ORIGIN = 1000.0  # metres within which the browser's float32 resolves a tenth of a millimetre

Objects = dict[int, SceneObject]


class Corrections:
    """`level` is the scene as it was opened, in metres, with z up and near the origin, and so are `objects` and boxes.

    A box is a row [7], as in `geometry.boxes`. `objects` is replaced at each edit, and never changed in place.
    """

    def __init__(self, scene: Scene) -> None:
        self._original, self._to_level = scene, _levelling(scene)
        self.level = move_scene(scene, self._to_level)
        self.objects: Objects = {item.id: item for item in self.level.objects}
        if len(self.objects) < len(scene.objects):
            raise InputError("two of the scene's objects have the same id: give each its own")
        self._opened = self.objects
        self._last_id = max([0, *scene.ids, *(change.id for change in scene.changes)])
        self.done: list[tuple[str, Objects]] = []  # each edit in words, and the objects before it
        self.undone: list[tuple[str, Objects]] = []

    @property
    def classes(self) -> list[str]:
        return sorted({*LABELS, *(item.label for items in (self._opened, self.objects) for item in items.values())})

    def least_certain(self) -> list[SceneObject]:
        return sorted(self.objects.values(), key=lambda item: (item.score, item.id))

    def change(self, item: SceneObject, label: str | None = None, box: np.ndarray | None = None) -> None:
        """Give `item` another label or box, or confirm it. That is refused if it has changed since it was read."""
        if self.objects.get(item.id) is not item:
            raise InputError(f"{item.label} {item.id} was changed in another tab meanwhile, and stays as it is there")
        changed = _corrected(item, item.label if label is None else _class_name(label), box)
        verb = "adjust" if box is not None else "rename" if changed.label != item.label else "confirm"
        self._commit(f"{verb} {item.label} {item.id}", self.objects | {item.id: changed})

    def add(self, label: str, box: np.ndarray) -> SceneObject:
        item = SceneObject(self._last_id + 1, _class_name(label), CERTAIN, *_pose(box))
        self._commit(f"add {item.label} {item.id}", self.objects | {item.id: item})
        return item

    def delete(self, ids: Collection[int]) -> None:
        if gone := [item for item in self.objects.values() if item.id in ids]:
            what = f"{gone[0].label} {gone[0].id}" if len(gone) == 1 else f"{len(gone)} objects"
            self._commit(f"delete {what}", {key: item for key, item in self.objects.items() if key not in ids})

    def take_up(self, draft: Scene) -> None:
        """Make the objects those of `draft`, a copy of an earlier `scene()` without meshes, as one edit."""
        originals, objects = {item.id: item for item in self._original.objects}, {}
        for stored, item in zip(draft.objects, move_scene(draft, self._to_level).objects, strict=True):
            if (was := originals.get(item.id)) is None:
                objects[item.id] = item
                continue
            moved = not np.allclose(_numbers(stored), _numbers(was), rtol=0, atol=1e-5)
            objects[item.id] = self._opened[item.id]
            if moved or (stored.label, stored.score) != (was.label, round(was.score, 4)):
                changed = _corrected(objects[item.id], item.label, box_of(item) if moved else None)
                objects[item.id] = replace(changed, score=item.score)
        self._commit("take up the unsaved edits", objects)

    def undo(self) -> None:
        self._step(self.done, self.undone)

    def redo(self) -> None:
        self._step(self.undone, self.done)

    def scene(self, with_points: bool = True) -> Scene:
        """The corrected scene in its own frame and units. What was not touched is exactly as it was opened."""
        placed = [key for key, item in self.objects.items() if not _same_box(item, self._opened.get(key))]
        level = self.level if with_points else _without_points(self.level)
        level = related(level, tuple(self.objects.values()), placed)
        back = move_scene(Scene(level.objects), self._to_level.inverse()).objects
        originals = {item.id: item for item in self._original.objects}
        objects = tuple(new if new.id in placed else _described_as(originals[new.id], new) for new in back)
        holders, obstacles = {o.id: o.object for o in level.openings}, {o.id for o in level.obstacles}
        return replace(
            self._original if with_points else _without_points(self._original),
            objects=objects,
            instances=level.instances,
            openings=tuple(replace(o, object=holders[o.id]) for o in self._original.openings),
            obstacles=tuple(o for o in self._original.obstacles if o.id in obstacles),
            changes=level.changes,
        )

    def _commit(self, words: str, objects: Objects) -> None:
        self.done.append((words, self.objects))
        self.undone.clear()
        self.objects, self._last_id = objects, max([self._last_id, *objects])

    def _step(self, source: list[tuple[str, Objects]], target: list[tuple[str, Objects]]) -> None:
        if source:
            words, objects = source.pop()
            target.append((words, self.objects))
            self.objects = objects


def box_of(item: SceneObject) -> np.ndarray:
    return object_rows([item])[0]


def _levelling(scene: Scene) -> Similarity:
    turn = upright_rotation(scene.up / np.linalg.norm(scene.up))
    places = [*scene.points[:1], *(o.center for o in scene.objects), *(w.corners[0] for w in scene.walls), np.zeros(3)]
    anchor = scene.metres_per_unit * turn @ places[0]
    return Similarity(turn, -np.round(anchor) * (np.abs(anchor) > _NEAR_ORIGIN), scene.metres_per_unit)


def _class_name(text: str) -> str:
    label = tidy_label(text)
    if not (0 < len(label) <= LONGEST_NAME and label.isprintable()):
        raise InputError(f"a class needs a name of 1 to {LONGEST_NAME} printable characters")
    return label


def _pose(box: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    box = np.array(box, np.float64)
    if not (np.abs(box) < FARTHEST).all():
        raise InputError(f"a box must lie within {FARTHEST:.0f} m")
    if box[3:6].min() <= 0:
        raise InputError("a box's sides must be longer than 0")
    return box[:3], np.maximum(box[3:6], THINNEST), yaw_quaternions(box[6:])[0]


def _corrected(item: SceneObject, label: str, box: np.ndarray | None) -> SceneObject:
    """A mesh follows its box, but is a shape of one class."""
    item = replace(item, label=label, score=CERTAIN, mesh=item.mesh if label == item.label else None)
    if box is None:
        return item
    center, size, rotation = _pose(box)
    mesh = scale_mesh(item.mesh, size / np.maximum(item.size, 1e-9))
    return replace(item, center=center, size=size, rotation=rotation, mesh=mesh, surfaces=())


def _described_as(original: SceneObject, new: SceneObject) -> SceneObject:
    mesh = None if new.mesh is None else original.mesh
    return replace(original, label=new.label, score=new.score, mesh=mesh, wall=new.wall, on=new.on)


def _numbers(item: SceneObject) -> np.ndarray:
    return np.concatenate([item.center, item.size, item.rotation])


def _same_box(item: SceneObject, other: SceneObject | None) -> bool:
    return other is not None and item.center is other.center


def _without_points(scene: Scene) -> Scene:
    return replace(scene, points=scene.points[:0], instances=scene.instances[:0], colors=None, footings=())
