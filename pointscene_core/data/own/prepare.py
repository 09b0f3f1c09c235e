"""From a folder of clouds and label files to a data set."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from tqdm import tqdm

from pointscene_core.data.own.checks import faults, remarks
from pointscene_core.data.own.labels import Labels, read_labels, tidy_label
from pointscene_core.data.own.rooms import level_rooms, room_sample
from pointscene_core.data.sample import SUFFIX, write_sample
from pointscene_core.errors import InputError, Message, Setting
from pointscene_core.io.readers.formats import SUFFIXES
from pointscene_core.scene import LABELS


@dataclass
class Outcome:
    """The names of the usable `rooms`, their `boxes` by class, and lines for the user."""

    rooms: list[str] = field(default_factory=list)
    boxes: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def prepare_own(
    folder: Path, label_folder: Path, out: Path | None, classes: Sequence[str] | None = None, has_fronts: bool = False
) -> Outcome:
    """Check every labelled cloud and, given `out`, write those that have no fault."""
    outcome = Outcome()
    labelled: list[tuple[Path, Path, Labels]] = []
    for cloud, label_file in _pair_files(folder, label_folder, outcome):
        try:
            labelled.append((cloud, label_file, read_labels(label_file)))
        except InputError as error:
            outcome.problems.append(error.message)
    used = Counter(item.label for _, _, labels in labelled for item in labels.scene.objects)
    classes = _choose_classes(used, classes, outcome)
    for cloud, label_file, labels in tqdm(labelled, unit="cloud", delay=1.0, leave=False):
        try:
            rooms = level_rooms(cloud, labels)
        except InputError as error:
            outcome.problems.append(Message(f"{cloud}: ", error))
            continue
        for room in rooms:
            outcome.notes += [f"{room.name}: {remark}" for remark in remarks(room)]
            if found := [f"{label_file}: {fault}" for fault in faults(room)]:
                outcome.problems += found
                continue
            sample = room_sample(room, classes, has_fronts)
            outcome.rooms.append(room.name)
            outcome.boxes.update(classes[label] for label in sample.labels)
            if out:
                write_sample(sample, out)
    if out and (others := sorted({path.stem for path in out.glob(f"*{SUFFIX}")} - {*outcome.rooms})):
        outcome.notes.append(f"{out} also holds rooms from before, such as {others[0]}")
    return outcome


def _pair_files(folder: Path, label_folder: Path, outcome: Outcome) -> list[tuple[Path, Path]]:
    clouds, label_files = defaultdict(list), defaultdict(list)
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in SUFFIXES:
            clouds[path.stem].append(path)
    for path in sorted(label_folder.glob("[!.]*.json")):
        label_files[path.stem].append(path)
    for path in sorted(label_folder.glob("[!.]*/scene.json")):
        label_files[path.parent.name].append(path)
    if not clouds.keys() & label_files.keys():
        raise InputError(
            f"no cloud NAME.ply, .pcd, ... in {folder} has a NAME.json or NAME/scene.json in {label_folder}"
        )
    pairs = []
    for name in sorted(clouds.keys() | label_files.keys()):
        if not label_files[name]:
            outcome.notes.append(f"{clouds[name][0]} has no {name}.json or {name}/scene.json, so it is left out")
        elif not clouds[name]:
            outcome.problems.append(f"{label_files[name][0]} has no cloud such as {folder / name}.ply")
        elif rivals := next((paths for paths in (clouds[name], label_files[name]) if len(paths) > 1), None):
            outcome.problems.append(f"{rivals[0]} and {rivals[1]} both stand for {name}: keep one")
        else:
            pairs.append((clouds[name][0], label_files[name][0]))
    return pairs


def _choose_classes(used: Counter[str], given: Sequence[str] | None, outcome: Outcome) -> tuple[str, ...]:
    known = (
        tuple(dict.fromkeys(tidy_label(label) for word in given for label in word.split(",") if label))
        if given
        else LABELS
    )
    others = sorted(used.keys() - {*known})
    for label in others:
        near = get_close_matches(label, [*known, *(other for other in others if used[other] > used[label])], 1, 0.75)
        fate = Message("is not among ", Setting("classes"), ", so it becomes background") if given else "is a new class"
        guess = f": did you mean {near[0]}?" if near else ""
        outcome.notes.append(Message(f"{label} ", fate, f" (boxes: {used[label]}){guess}"))
    if given and (unused := [label for label in known if not used[label]]):
        outcome.notes.append(f"no box is labelled {', '.join(unused)}")
    return known if given else (*known, *others)
