"""The rooms that the networks practise on: the user's, and simulated ones that keep the old classes known."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import trange

from pointscene_core.data.furniture import CLUTTER, KINDS
from pointscene_core.data.sample import Sample, write_sample
from pointscene_core.data.simulator import Simulator
from pointscene_core.data.simulator.stage import Stage
from pointscene_core.prepare.tiling import tile
from pointscene_core.training.recipe import Source
from pointscene_core.training.teaching.pasting import Cutout, cut_out, paste

OWN_SHARE = 0.2  # of the rooms in a batch; more, and a few rooms are learnt by heart
COPIES = 2  # of each simulated room, with other objects pasted in: a room takes longer to simulate than to fill
PASTED = 4  # objects offered to each room
FULL_LESSON = 4  # misses of an old class from which it is pasted as often as a new one: a single miss may be chance
FEWEST_POINTS = 12  # of an object that is worth pasting


class SimulatorWithout(Simulator):
    """Leaves out the unlabelled things that have the name of a new class, which it would teach as background.

    Names match by their last word: `potted_plant` removes `plant` and `small_plant`.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        nouns = {label.rpartition("_")[2] for label in classes}
        self._left_out = {kind for kind in KINDS if KINDS[kind].label == CLUTTER and kind.rpartition("_")[2] in nouns}

    def stage(self, seed: int) -> Stage:
        stage = super().stage(seed)
        stage.items = [item for item in stage.items if item.thing.piece.kind not in self._left_out]
        return stage


def write_lessons(
    rooms: Sequence[Sample], missed: Sequence[np.ndarray], new_classes: Sequence[str], count: int, folder: Path
) -> tuple[Source, ...]:
    """Write the user's `rooms`, and `count` simulated ones with their objects pasted in, as data sets under `folder`.

    `missed` [K] marks the objects of each room that the starting weights do not find, which are pasted most.
    """
    random, simulator = np.random.default_rng(0), SimulatorWithout(new_classes)
    for number, part in enumerate(part for room in rooms for part in tiles(room)):
        write_sample(replace(part, name=str(number)), folder / "own")
    cutouts, chances = _cutouts(rooms, missed, new_classes)
    for seed in trange(count, desc="simulating", unit="room", leave=False):
        room = _relabelled(simulator.room(seed), [cutout.label for cutout in cutouts])
        for copy in range(COPIES):
            chosen = [cutouts[row] for row in random.choice(len(cutouts), PASTED, p=chances)] if cutouts else []
            write_sample(replace(paste(room, chosen, random), name=f"{seed}-{copy}"), folder / "simulated")
    return Source(str(folder / "own"), OWN_SHARE), Source(str(folder / "simulated"), 1 - OWN_SHARE)


def _cutouts(
    rooms: Sequence[Sample], missed: Sequence[np.ndarray], new_classes: Sequence[str]
) -> tuple[list[Cutout], np.ndarray]:
    """The objects that can be pasted, and the chance of each.

    Those that are found already count as one more class, so that the look of the user's scanner gives no class away.
    """
    found = [
        (cutout, cutout.label if is_missed else None)
        for room, flags in zip(rooms, missed, strict=True)
        for row, is_missed in enumerate(flags)
        if len((cutout := cut_out(room, row)).points) >= FEWEST_POINTS
    ]
    sizes = Counter(group for _, group in found)
    shares = {group: FULL_LESSON if group in new_classes else min(size, FULL_LESSON) for group, size in sizes.items()}
    chances = np.array([shares[group] / sizes[group] for _, group in found])
    return [cutout for cutout, _ in found], chances / chances.sum()


def _relabelled(room: Sample, classes: Sequence[str]) -> Sample:
    """A simulated room with `classes` among its own, and only the labels that pasting keeps true.

    Fronts count as unknown, as they are for the user's objects.
    """
    names = tuple(dict.fromkeys((*room.classes, *classes)))
    return Sample(room.name, names, room.points, room.boxes, room.labels, room.instances, room.walls, has_fronts=False)


def tiles(room: Sample) -> Iterator[Sample]:
    """A large room in the parser's tiles, without walls. An object with most of its points outside one is cut away."""
    assert room.instances is not None
    if len(cuts := tile(room.points)) == 1:
        yield room
        return
    sizes = np.bincount(room.instances + 1, minlength=len(room.boxes) + 1)[1:]
    for cut in cuts:
        owners = room.instances[cut.rows]
        whole = 2 * np.bincount(owners + 1, minlength=len(room.boxes) + 1)[1:] > sizes
        kept, new_row = np.append(whole, True)[owners], np.append(whole.cumsum() - 1, -1).astype(np.int16)
        yield replace(
            room,
            points=room.points[cut.rows][kept],
            instances=new_row[owners[kept]],
            boxes=room.boxes[whole],
            labels=room.labels[whole],
            walls=None,
        )
