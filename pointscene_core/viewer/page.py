"""The page's behaviour. The corrections live in the server, so every tab shows the same and a reload loses nothing.

All callbacks are coroutines: viser runs those one at a time, in the order of the user's actions.
"""

from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from pointscene_core.assemble.floor_plan import main_storey
from pointscene_core.errors import InputError
from pointscene_core.files import moved_aside
from pointscene_core.geometry.boxes import UNIT_CORNERS, object_rows
from pointscene_core.scene import SceneObject
from pointscene_core.viewer.corrections import CERTAIN, box_of
from pointscene_core.viewer.handles import Handles
from pointscene_core.viewer.layers import Layers
from pointscene_core.viewer.panel import Panel
from pointscene_core.viewer.picking import Ray, box_on, stopped
from pointscene_core.viewer.saving import Result
from pointscene_core.viewer.storey import Storey

FIELD_OF_VIEW = np.radians(35)  # narrow, so that the top view is nearly a plan
SLANT, TOP = np.array([-0.25, -0.55, 0.8]), np.array([0.0, -0.001, 1.0])  # from what is looked at to the camera
_ROOM_TO_SPARE = 1.05
_SURROUNDINGS = 1.2  # metres that a close look shows around an object


class Page:
    """Serves `result` to any number of `tabs`."""

    def __init__(self, server: viser.ViserServer, result: Result) -> None:
        self.result = result
        self.tabs: dict[int, Tab] = {}
        self.storey = cache(lambda index: Storey(result.corrections.level, index))
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        server.gui.set_panel_label(result.folder.resolve().name)
        server.scene.configure_default_lights(cast_shadow=False)
        server.scene.configure_environment_map(None)
        server.scene.add_light_ambient("/light", intensity=1.6)

        @server.on_client_connect
        async def _(client: viser.ClientHandle) -> None:
            self.tabs[client.client_id] = Tab(self, client)

        @server.on_client_disconnect
        async def _(client: viser.ClientHandle) -> None:
            self.tabs.pop(client.client_id, None)


class Tab:
    """One browser tab, with its own camera, layers and selection."""

    def __init__(self, page: Page, client: viser.ClientHandle) -> None:
        self.page, self.client, self.corrections = page, client, page.result.corrections
        self.selected: int | None = None
        first = main_storey(self.corrections.level)
        self.panel = panel = Panel(client.gui, len(self.corrections.level.floors), page.storey(first).headroom)
        panel.storey.value, self._storey = str(first), page.storey(first)
        self._layers = Layers(client.scene)
        self._handles = Handles(client, lambda item, box: self._act(lambda: self.corrections.change(item, box=box)))
        self._connect()
        self.refresh()
        client.camera.fov = FIELD_OF_VIEW
        self._look(SLANT, self._storey.outline)
        client.camera.on_update(self._fit_again)

    @property
    def item(self) -> SceneObject | None:
        return self.corrections.objects.get(self.selected or 0)

    def refresh(self) -> None:
        panel, result, shown = self.panel, self.page.result, self._shown()
        self.selected = self.selected if self.item in shown else None
        layers = [name for name, box in panel.layers.items() if box.value]
        self._layers.show(self._storey, shown, layers, panel.cut_height, self.selected)
        self._handles.show(self.item)
        panel.show(shown, self.item, self.corrections.classes)
        hidden, report = len(self._hidden()), self.corrections.level.report
        panel.delete_hidden.disabled = not hidden
        last = [f"Last edit: {words}" for words, _ in self.corrections.done[-1:]]
        count = f"{len(self.corrections.objects)} objects" + f", {hidden} hidden by score" * bool(hidden)
        state = f"{count}; {'not saved' if result.unsaved else 'saved'}"
        panel.say(
            [state, *(last or ["Click an object to correct it"]), *filter(None, (report.why_empty, report.caution))]
        )

    def _connect(self) -> None:
        panel, client, corrections = self.panel, self.client, self.corrections
        actions: dict[str, Callable[[], object]] = {
            "Undo": corrections.undo,
            "Redo": corrections.redo,
            "Save": self._save,
            "Next": self._next,
            "Accept": self._confirm,
            "Delete": lambda: corrections.delete([self.selected or 0]),
            "Top": lambda: self._look(TOP, self._storey.outline),
            "Slant": lambda: self._look(SLANT, self._storey.outline),
            "Focus": self._look_closely,
        }
        keys: list[tuple[str, Any, Any]] = [
            ("Undo", "Z", "cmd/ctrl"),
            ("Redo", "Y", "cmd/ctrl"),
            ("Save", "S", "cmd/ctrl"),
            ("Next", "N", None),
            ("Accept", "C", None),
            ("Delete", "delete", None),
            ("Top", "T", None),
            ("Focus", "F", None),
        ]
        for group in (panel.file, panel.camera, panel.review):
            group.on_click(self._on(lambda event: actions[event.target.value]()))
        for name, key, modifier in keys:
            command = client.gui.add_command(name, hotkey=key, modifier=modifier)
            command.on_trigger(self._on(lambda _, name=name: actions[name]()))  # type: ignore[misc]
        panel.form.on_submit(self._on(lambda _: self._apply()))
        panel.apply.on_click(self._on(lambda _: self._apply()))
        panel.delete_hidden.on_click(self._on(lambda _: corrections.delete(self._hidden())))
        for control in (panel.score, panel.cut, *panel.layers.values()):
            control.on_update(self._on(lambda _: None))
        # These also fire when the server sets them, and then find nothing to do.
        panel.object.on_update(self._on(lambda _: self._choose(), lambda: panel.chosen_id != self.selected))
        panel.label.on_update(self._on(lambda _: self._rename(), self._other_class))
        panel.storey.on_update(self._on(lambda _: self._change_storey()))
        panel.adding.on_update(self._on(lambda _: self._select(None), lambda: panel.adding.value))
        clicks: dict[Any, Callable[[Ray], None]] = {None: self._click, "cmd/ctrl": self._add, "shift": self._extend}
        for modifier in clicks:
            client.scene.on_click(modifier=modifier)(self._on(lambda event: clicks[event.modifier](self._ray(event))))
        client.scene.on_rect_select(modifier="cmd/ctrl")(self._on(self._add_framed))

    def _on(
        self, action: Callable[[Any], object], wanted: Callable[[], bool] = lambda: True
    ) -> Callable[[Any], Coroutine[Any, Any, None]]:
        async def callback(event: Any) -> None:
            if wanted():
                self._act(lambda: action(event))

        return callback

    def _act(self, action: Callable[[], object]) -> None:
        """Do what the user asked, or say why not, and bring the draft and every tab up to date."""
        result, before, unsaved = self.page.result, self.corrections.objects, self.page.result.unsaved
        self._try(action, "Not done")
        if edited := before is not self.corrections.objects:
            self._try(result.keep_draft, "The edit is not on disk")
        for tab in self.page.tabs.values() if edited or unsaved != result.unsaved else [self]:
            tab.refresh()

    def _try(self, action: Callable[[], object], failure: str) -> None:
        try:
            action()
        except (InputError, OSError) as error:
            self.client.add_notification(failure, str(error), color="red", auto_close_seconds=15)

    def _shown(self) -> list[SceneObject]:
        least = self.panel.score.value
        return [item for item in self.corrections.least_certain() if item.score >= least and self._storey.holds(item)]

    def _hidden(self) -> set[int]:
        least = self.panel.score.value
        return {
            item.id for item in self.corrections.objects.values() if item.score < least and self._storey.holds(item)
        }

    def _select(self, key: int | None) -> None:
        self._apply()
        self.selected = key

    def _ray(self, event: viser.SceneClickEvent) -> Ray:
        ray = Ray(np.array(event.ray_origin), np.array(event.ray_direction) / np.linalg.norm(event.ray_direction))
        return stopped(ray, self._storey.wall_faces(self.panel.cut_height)) if self.panel.layers["Walls"].value else ray

    def _click(self, ray: Ray) -> None:
        if self.panel.adding.value:
            self._add(ray)
            return
        shown, storey = self._shown(), self._storey
        row = box_on(ray, object_rows(shown), storey.scene.points[storey.drawn(self.panel.cut_height)])
        self._select(None if row is None else shown[row].id)

    def _choose(self) -> None:
        self._select(self.panel.chosen_id)
        self._look_closely()

    def _next(self) -> None:
        ids = [item.id for item in self._shown()]
        doubtful = self.item and self.item.score < CERTAIN
        self._select(ids[(ids.index(self.selected or 0) + 1) % len(ids) if doubtful else 0] if ids else None)
        self._look_closely()

    def _confirm(self) -> None:
        self._apply()
        if self.item and self.item.score < CERTAIN:
            self.corrections.change(self.item)
        self._next()

    def _other_class(self) -> bool:
        return self.item is not None and self.item.label != self.panel.label.value

    def _rename(self) -> None:
        if self.item:
            self.corrections.change(self.item, self.panel.label.value)

    def _apply(self) -> None:
        """What was typed into the form. It is also applied before anything that would clear it."""
        if item := self.item:
            label, box = self.panel.new_label.value.strip() or None, self.panel.typed_box(item)
            self.panel.forget_typing()
            if label or box is not None:
                self.corrections.change(item, label, box)

    def _add(self, ray: Ray) -> None:
        self._apply()
        self._add_box(self._storey.box_at(ray, self.panel.cut_height, object_rows(self._shown())))

    def _add_framed(self, event: viser.SceneRectSelectEvent) -> None:
        self._apply()
        camera, (left, top), (right, bottom) = self.client.camera, event.screen_min, event.screen_max
        screen = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) * 2 - 1
        sights = np.column_stack([screen * (camera.aspect, 1) * np.tan(camera.fov / 2), np.ones(4)])
        sights = Rotation.from_quat(np.roll(camera.wxyz, -1)).apply(sights / np.linalg.norm(sights, axis=1)[:, None])
        corners = [Ray(camera.position, sight) for sight in sights]
        self._add_box(self._storey.box_between(corners, self.panel.cut_height, object_rows(self._shown())))

    def _add_box(self, box: np.ndarray) -> None:
        label = self.item.label if self.item else self.panel.new_label.value.strip() or self.panel.label.value
        self.selected = self.corrections.add(label, box).id
        self.panel.forget_typing()
        self.panel.adding.value = False

    def _extend(self, ray: Ray) -> None:
        self._apply()
        if item := self.item:
            box = self._storey.box_at(ray, self.panel.cut_height, object_rows(self._shown()), box_of(item))
            self.corrections.change(item, box=box)

    def _save(self) -> None:
        self._apply()
        if moves := self.page.result.save():
            self.client.add_notification("Saved", moved_aside(moves))

    def _change_storey(self) -> None:
        self._select(None)
        self._storey = self.page.storey(int(self.panel.storey.value))
        self._look(SLANT, self._storey.outline)

    def _look_closely(self) -> None:
        if item := self.item:
            camera, reach = self.client.camera, item.size.max() / 2 + _SURROUNDINGS
            self._look(camera.position - camera.look_at, item.center + 2 * reach * UNIT_CORNERS * (1, 1, 0))

    def _look(self, towards_camera: np.ndarray, places: np.ndarray) -> None:
        """Put the camera as near as it can be while all `places` [n, 3] are in sight."""
        camera, back = self.client.camera, towards_camera / np.linalg.norm(towards_camera)
        right = np.cross((0, 0, 1), back) + np.array([1e-9, 0, 0])
        right /= np.linalg.norm(right)
        middle = (places.min(0) + places.max(0)) / 2
        x, y, z = ((places - middle) @ np.column_stack([right, np.cross(back, right), back])).T
        aside = np.maximum(np.abs(x) / max(camera.aspect, 0.1), np.abs(y))
        distance = float((aside / np.tan(FIELD_OF_VIEW / 2) + z).max()) * _ROOM_TO_SPARE
        with self.client.atomic():
            camera.far = 20 * (distance + float(np.ptp(self._storey.outline, axis=0).max()))
            camera.near = float(np.clip(distance / 200, 0.02, 1.0))
            camera.position, camera.look_at = middle + back * distance, middle
        self._fitted = camera.aspect, middle + back * distance, back, places

    async def _fit_again(self, camera: viser.CameraHandle) -> None:
        """When the picture changes shape, as it does when the panel docks, unless the user has moved the camera."""
        aspect, position, back, places = self._fitted
        if camera.aspect != aspect and np.allclose(camera.position, position, atol=0.05):
            self._look(back, places)
