"""The folder in which `scene_parser` keeps its scene for the next start."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pointscene_core.errors import InputError, Setting
from pointscene_core.files import settled, write_whole
from pointscene_core.scene import Scene

if TYPE_CHECKING:
    from pointscene_core.stream import SceneStream

IDS, FORMAT = "scene.ids", 1
RESERVED_IDS = 1000  # are noted as used ahead of time, so that the note is seldom written
LEAST_PAUSE, PAUSE_FACTOR = 5.0, 10  # seconds, and times as long as a save took, before the next


class Memory:
    """Use it from the stream's thread. A kill at any moment leaves a whole scene."""

    def __init__(self, folder: str, stream: "SceneStream") -> None:
        """Give `stream` what `folder` holds. A folder that cannot be used raises `InputError`."""
        from pointscene_core.io.writers.result_folder import read_scene

        self._folder, self._stream = Path(folder).expanduser().absolute(), stream
        self._saved, self._due, self._reserved = stream.tracker.looks, 0.0, 0
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with settled(self._folder):  # finishes a save that was killed
                is_kept = (self._folder / "scene.json").exists()
            stream.reset(read_scene(self._folder) if is_kept else None)
            if (ids := self._folder / IDS).exists():
                stream.tracker.next_id = int(json.loads(ids.read_bytes())["next_id"])
            self.reserve_ids()
        except (OSError, ValueError, KeyError, TypeError, InputError) as error:
            raise InputError("cannot use ", Setting("memory"), f", {self._folder}: {error}") from error

    def reserve_ids(self) -> None:
        """Call it before ids are published: the scene is saved later, and a restart must not use them again."""
        if (next_id := self._stream.tracker.next_id) > self._reserved:
            write_whole(self._folder / IDS, json.dumps({"format": FORMAT, "next_id": next_id + RESERVED_IDS}).encode())
            self._reserved = next_id + RESERVED_IDS

    def save_job(self, at_once: bool = False) -> Callable[[], None] | None:
        """What saves the stream's scene, if that has changed and it is time; it may run in any thread."""
        looks = self._stream.tracker.looks
        if (looks == self._saved or time.monotonic() < self._due) and not (at_once and looks):
            return None
        scene = self._stream.memory()
        if scene is None or not (scene.objects or scene.walls):
            return None
        self._saved, self._due = looks, time.monotonic() + LEAST_PAUSE
        return partial(self._save, scene)

    def _save(self, scene: Scene) -> None:
        from pointscene_core.io.writers.save import save_scene

        start, self._due = time.monotonic(), float("inf")
        try:
            save_scene(scene, self._folder)
        except OSError:
            self._saved = -1
            raise
        finally:
            self._due = time.monotonic() + max(LEAST_PAUSE, PAUSE_FACTOR * (time.monotonic() - start))
