"""A result folder that is being corrected: each edit goes to a draft at once, and to scene.json on saving."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pointscene_core.errors import InputError
from pointscene_core.files import Moves, as_written, locked, settled, write_whole
from pointscene_core.installation import writable
from pointscene_core.io.writers.details import DETAILS
from pointscene_core.io.writers.result_folder import read_scene
from pointscene_core.io.writers.save import save_companions
from pointscene_core.io.writers.scene_json import read_scene_json, scene_json
from pointscene_core.scene import Scene
from pointscene_core.viewer.corrections import Corrections

_DRAFTS = "unsaved_*.json"


class Result:
    """The `corrections` of the scene in `folder`. A draft is named after the scene.json that it corrects."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "scene.json"
        self._on_disk = self.path.read_bytes()
        scene = read_scene(self.path)
        self._stored, self._understood = json.loads(self._on_disk), json.loads(scene_json(scene))
        self.corrections = Corrections(scene)
        self._saved = self.corrections.objects
        if self.draft.exists():
            self.corrections.take_up(read_scene_json(self.draft))

    @property
    def draft(self) -> Path:
        return self.folder / _DRAFTS.replace("*", hashlib.sha256(self._on_disk).hexdigest()[:8])

    @property
    def unsaved(self) -> bool:
        return self.corrections.objects is not self._saved

    def other_drafts(self) -> list[Path]:
        """Those of a scene.json that has been replaced since."""
        return sorted({*self.folder.glob(_DRAFTS)} - {self.draft})

    def keep_draft(self) -> None:
        if self.unsaved:
            write_whole(self.draft, self._text(self.corrections.scene(with_points=False)))
        else:
            self.draft.unlink(missing_ok=True)

    def save(self) -> Moves:
        """Replace scene.json in one step, unless another program has changed it, and then the files that mirror it."""
        if not self.unsaved:
            return {}
        scene, draft = self.corrections.scene(), self.draft
        with settled(self.folder):
            if self.path.exists() and self.path.read_bytes() != self._on_disk:
                self.keep_draft()
                raise InputError(
                    f"{self.path} was changed by another program, and is left as it is. "
                    f"Your scene is in {draft.name}: rename that to scene.json to use it"
                )
            write_whole(self.path.resolve(), text := self._text(scene))
        self._on_disk, self._saved = text, self.corrections.objects
        draft.unlink(missing_ok=True)
        # Without the details, the other files have meshes or points that this scene lacks.
        return save_companions(scene, self.folder) if len(scene.points) and (self.folder / DETAILS).exists() else {}

    def _text(self, scene: Scene) -> bytes:
        """scene.json, with the keys that the user has put into it, such as `ignore`."""
        text = scene_json(scene)
        merged = _with_own_keys(json.loads(text), self._stored, self._understood)
        return (text if merged == json.loads(text) else json.dumps(merged, indent=1) + "\n").encode()


@contextmanager
def opened(folder: Path) -> Iterator[Result]:
    """The folder's result, which no other viewer can open meanwhile. A read-only folder can still be looked at."""
    with ExitStack() as stack:
        try:
            if writable(folder):
                stack.enter_context(locked(folder / ".pointscene-view.lock", wait=False))
        except BlockingIOError:
            raise InputError(f"{folder} is open in another viewer: use that one's page, or stop it") from None
        yield Result(folder)


def corrected_since(folder: Path, scan: Path) -> bool:
    """Whether `folder` holds a user's corrections, saved or not, that are newer than `scan`."""
    scene = folder / "scene.json"
    own = [*folder.glob(_DRAFTS), *[scene] * (not as_written(scene))] if scene.exists() else []
    return any(path.stat().st_mtime >= scan.stat().st_mtime for path in own)


def _with_own_keys(new: dict[str, Any], stored: dict[str, Any], understood: dict[str, Any]) -> dict[str, Any]:
    """`new` with the keys of `stored` that are not among those `understood`, also in entries of the same id."""
    merged = {key: value for key, value in stored.items() if key not in understood and key not in new}
    for key in ("objects", "walls", "rooms", "openings", "obstacles") if "format" in new else ():
        pairs = {known["id"]: (entry, known) for entry, known in zip(stored.get(key, ()), understood[key], strict=True)}
        merged[key] = [_with_own_keys(entry, *pairs.get(entry["id"], ({}, {}))) for entry in new[key]]
    return new | merged
