"""What `pointscene teach` does, from checked rooms to weights and their scores."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from tqdm import tqdm

from pointscene_core.data.sample import Sample
from pointscene_core.data.simulator import Simulator
from pointscene_core.errors import InputError, Setting
from pointscene_core.evaluation.metrics.ranking import true_labels
from pointscene_core.files import sole_writer, write_files
from pointscene_core.installation import writable
from pointscene_core.models.devices import memory_guard
from pointscene_core.models.weights import read_weights, weights_path
from pointscene_core.parser import SceneParser
from pointscene_core.training.checkpoint import checkpoint_path
from pointscene_core.training.recipe import Data, Optimiser, Recipe
from pointscene_core.training.run import PRESETS, training_process
from pointscene_core.training.teaching.lessons import write_lessons
from pointscene_core.training.teaching.scores import Marks, mark
from pointscene_core.training.teaching.tuning import tune

NETWORKS = ("pq", "doctr")
STEPS = {"cpu": 300, "cuda": 1500}  # for each network
BATCH = {"cpu": 2, "cuda": 8}
OPTIMISER = Optimiser(rate=2.2e-4, class_rate=5e-3, weight_decay=0.0, muon=False, warm_up=0.05)
USES = 4  # how often a run shows each simulated room, in different turns and with other objects pasted in
MOST_SIMULATED = 600  # rooms: about a minute's work
MOST_EXAMINED = 40  # simulated rooms, with some 500 objects


@dataclass(frozen=True, eq=False)
class Exam:
    """What a set of weights finds in the user's `taught` and `held_out` rooms, and in new `simulated` ones."""

    taught: list[Marks]
    held_out: list[Marks]
    simulated: list[Marks]


class Course:
    """Teaches the weights in the folder `start` from `rooms`, which have masks. `held_out` rooms are only scored."""

    def __init__(
        self, rooms: Sequence[Sample], held_out: Sequence[Sample], start: Path, device: torch.device, steps: int | None
    ) -> None:
        self.rooms, self.held_out, self.start, self.device = rooms, held_out, start, device
        self.steps, self.batch = steps or STEPS[device.type], BATCH[device.type]
        parser = SceneParser(device=device, weights=start)
        self.old_classes = parser.classes
        self.new_classes = tuple(
            sorted({str(name) for room in rooms for name in true_labels(room)} - {*parser.classes})
        )
        self._simulated = min(-(-self.steps * self.batch // USES), MOST_SIMULATED)
        examiner = Simulator(split="test")  # its furniture is in no lesson
        self._unseen = [examiner.room(seed) for seed in range(min(self._simulated, MOST_EXAMINED))]
        self.before = self.examine(parser)

    def examine(self, parser: SceneParser) -> Exam:
        return Exam(mark(parser, self.rooms), mark(parser, self.held_out), mark(parser, self._unseen))

    def teach(self, out: Path) -> None:
        """Train both networks. Their weights appear in `out` together, or not at all."""
        with ExitStack() as stack:
            for name in PRESETS:
                stack.enter_context(sole_writer(out, f"{name} weights"))
            check_out(out)
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="pointscene-")))
            recipe, made = self._recipe(scratch), scratch / "weights"
            with (
                training_process(self.device) as device,
                memory_guard(device, "these rooms"),
                tqdm(total=len(NETWORKS) * self.steps, desc="training", unit="step", mininterval=1, leave=False) as bar,
            ):
                for name in NETWORKS:
                    tune(name, recipe, len(self.old_classes), made, device, bar.update)
            write_files(out, "weights", {path.name: path.read_bytes() for path in sorted(made.iterdir())})

    def _recipe(self, folder: Path) -> Recipe:
        """Writes the data sets that it names into `folder`."""
        missed = [room.missed for room in self.before.taught]
        sources = write_lessons(self.rooms, missed, self.new_classes, self._simulated, folder)
        queries = read_weights(self.start, "doctr").config["queries"]
        return Recipe(
            classes=(*self.old_classes, *self.new_classes),
            init=str(self.start.absolute()),
            keep_norms=True,
            steps=self.steps,
            batch=self.batch,
            data=Data(sources, objects=min(Data.objects, queries)),
            optimiser=OPTIMISER,
        )


def check_out(out: Path) -> None:
    """Refuse, before any time is spent, a folder that holds weights or cannot take them."""
    if not writable(out):
        raise InputError(f"{out} is not a folder that can be written: choose another ", Setting("out"))
    for path in (path for name in PRESETS for path in (weights_path(out, name), checkpoint_path(out, name))):
        if path.exists():
            raise InputError(f"{path} already exists: choose another ", Setting("out"))
