"""The controls beside the scene. Users' text reaches the page only as viser's plain text, or escaped."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import viser

from pointscene_core.scene import LABELS, SceneObject
from pointscene_core.viewer.corrections import box_of
from pointscene_core.viewer.layers import LAYERS

NOTHING = "none"
HIGHEST_CUT = 4.0  # metres: at this end of the slider, nothing is cut away
_USUAL_CUT = 2.0  # metres: over most furniture, and under lamps and most ceilings


class Panel:
    """The controls of one tab, and the values that they show."""

    def __init__(self, gui: viser.GuiApi, storeys: int, headroom: float) -> None:
        self._status = gui.add_html("")
        self.file = gui.add_button_group("Edits", ("Undo", "Redo", "Save"))
        self.camera = gui.add_button_group("Look", ("Top", "Slant", "Focus"))
        pages = gui.add_tab_group()
        with pages.add_tab("Correct"):
            self.object = gui.add_dropdown("Object", [NOTHING], hint="The least certain come first")
            self.review = gui.add_button_group("Review", ("Next", "Accept", "Delete"))
            self.adding = gui.add_checkbox("Add by click", False, hint="Or Ctrl+click, or Ctrl+drag around it")
            self.label = gui.add_dropdown("Class", LABELS, hint="Of the selected object, and of the next that is added")
            with gui.add_form(None) as self.form:
                self.new_label = gui.add_text("New class", "", hint="Enter applies it")
                self._center = gui.add_vector3("Centre", (0.0, 0.0, 0.0), step=0.01, hint="Metres")
                self._size = gui.add_vector3("Size", (1.0, 1.0, 1.0), step=0.01, hint="Depth, width and height, m")
                self._yaw = gui.add_number("Yaw", 0.0, step=0.5, hint="Degrees; the cross marks the front")
                self.apply = gui.add_button("Apply")
        with pages.add_tab("Show"):
            self.score = gui.add_slider("Least score", 0.0, 1.0, 0.01, 0.0, hint="Hides objects; they are still saved")
            self.delete_hidden = gui.add_button("Delete the hidden objects")
            cut = round(float(np.clip(headroom, 1.0, _USUAL_CUT)), 1)
            self.cut = gui.add_slider("Cut at (m)", 0.2, HIGHEST_CUT, 0.1, cut, hint="At the right end, nothing is cut")
            self.storey = gui.add_dropdown("Storey", list(map(str, range(max(storeys, 1)))), visible=storeys > 1)
            self.layers = {name: gui.add_checkbox(name, shown) for name, shown in LAYERS.items()}
        self._shown, self._shown_id = self._numbers(), 0
        self._ids: dict[str, int] = {}

    @property
    def cut_height(self) -> float:
        return np.inf if self.cut.value >= HIGHEST_CUT else self.cut.value

    @property
    def chosen_id(self) -> int | None:
        return self._ids.get(self.object.value)

    def typed_box(self, item: SceneObject) -> np.ndarray | None:
        """`item`'s box [7] with the numbers that were typed over those shown, if any. The rest keep every digit."""
        typed = self._numbers()
        changed = typed != self._shown
        typed[6] = np.radians(typed[6])
        return np.where(changed, typed, box_of(item)) if changed.any() and item.id == self._shown_id else None

    def forget_typing(self) -> None:
        self.new_label.value, self._shown_id = "", 0

    def say(self, lines: Sequence[str]) -> None:
        text = "<br>".join(map(html.escape, lines))
        self._status.content = (
            f'<p id="status" style="margin: 0 1em 0.6em; font-size: 0.8em; overflow-wrap: anywhere">{text}</p>'
        )

    def show(self, objects: Sequence[SceneObject], item: SceneObject | None, classes: Sequence[str]) -> None:
        """List `objects`, and show the selected `item`. What is being typed stays."""
        self._ids = {f"{o.score:.2f} {o.label} {o.id}": o.id for o in objects}
        chosen = next((words for words, key in self._ids.items() if item and key == item.id), NOTHING)
        _offer(self.object, [NOTHING, *self._ids], chosen)
        _offer(self.label, classes, item.label if item else self.label.value)
        for field in (self._center, self._size, self._yaw):
            field.disabled = item is None
        if item:
            box, typed = box_of(item), self._numbers()
            numbers = np.append(box[:6].round(2), np.degrees(box[6]).round(1)) + 0.0
            typed = np.where((typed != self._shown) & (item.id == self._shown_id), typed, numbers)
            self._center.value, self._size.value, self._yaw.value = typed[:3], typed[3:6], typed[6]
            self._shown = numbers
        self._shown_id = item.id if item else 0

    def _numbers(self) -> np.ndarray:
        return np.array([*self._center.value, *self._size.value, self._yaw.value], np.float64)


def _offer(dropdown: Any, options: Sequence[str], value: str) -> None:
    if tuple(options) != dropdown.options:
        dropdown.options = options
    dropdown.value = value if value in options else options[0]
