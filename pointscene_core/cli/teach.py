"""Teach the networks new classes and corrections, from scans whose scenes you have corrected."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from pointscene_core.cli.prepare import print_findings
from pointscene_core.cli.wording import printable
from pointscene_core.errors import InputError

if TYPE_CHECKING:
    from pointscene_core.data.sample import Sample
    from pointscene_core.training.teaching.course import Course, Exam


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scans", type=Path, metavar="SCANS", help="a folder of clouds NAME.ply, .pcd, ...")
    add("--labels", type=Path, metavar="DIR", help="the folder with NAME/scene.json or NAME.json for each (SCANS)")
    add("--out", type=Path, required=True, metavar="WEIGHTS", help="a folder that holds no weights yet")
    add("--hold-out", nargs="+", default=(), metavar="NAME", help="score these scans, and do not train on them")
    add("--init", default="shipped", metavar="DIR", help="the weights to start from (shipped)")
    add("--steps", type=int, metavar="N", help="for each network (as many as suit the device)")
    add("--device", default="auto", metavar="D", help="auto, cpu, cuda or cuda:N (auto)")


def run(args: argparse.Namespace) -> int:
    from pointscene_core.models.devices import choose_device
    from pointscene_core.parser import SceneParser
    from pointscene_core.training.run import named_folder
    from pointscene_core.training.teaching.course import Course, check_out

    if args.steps is not None and args.steps < 1:
        raise InputError(f"--steps must be positive, not {args.steps}")
    check_out(args.out)
    device = choose_device(args.device)
    course = Course(*_checked_rooms(args), named_folder(args.init), device, args.steps)
    course.teach(args.out)
    print(printable(f"the weights are in {args.out}: parse with --weights {args.out}"), flush=True)
    for line in _table(course, course.examine(SceneParser(device=device, weights=args.out))):
        print(printable(line))
    return 0


def _checked_rooms(args: argparse.Namespace) -> tuple[list["Sample"], list["Sample"]]:
    """The rooms to train on, and those that are held out."""
    from pointscene_core.data.own.prepare import prepare_own
    from pointscene_core.data.sample import read_sample, sample_paths

    with TemporaryDirectory(prefix="pointscene-") as scratch:
        outcome = prepare_own(args.scans, args.labels or args.scans, Path(scratch))
        print_findings(outcome)
        if outcome.problems:
            raise InputError("nothing was trained: correct these errors, or move those scans and their labels away")
        rooms = [read_sample(path) for path in sample_paths(Path(scratch))]
    scans = [room.name.partition(".storey")[0] for room in rooms]
    if unknown := [name for name in args.hold_out if name not in scans]:
        raise InputError(f"--hold-out names {unknown[0]}, and the labelled scans are {', '.join(dict.fromkeys(scans))}")
    held_out = [room for room, scan in zip(rooms, scans, strict=True) if scan in args.hold_out]
    taught = [room for room in rooms if room not in held_out]
    if not taught:
        raise InputError("--hold-out leaves no scan to train on")
    return taught, held_out


def _table(course: "Course", after: "Exam") -> Iterator[str]:
    """Scores before and after: of the old classes together, and of each class that is new or was missed."""
    from pointscene_core.training.teaching.scores import tally

    before = course.before
    missed = {str(label) for room in (*before.taught, *before.held_out) for label in room.labels[room.missed]}
    own = {label: [label] for label in sorted(missed | {*course.new_classes})} | {"all old classes": course.old_classes}
    width = max(map(len, own)) + 2
    yield f"{'':{width}}{'objects':>8}{'found':>14}{'false':>14}{'F1':>16}"
    for title, rows, marks in (
        ("Your rooms that it trained on, where scores are too high", own, (before.taught, after.taught)),
        ("Your rooms that it did not train on", own, (before.held_out, after.held_out)),
        ("Simulated rooms that it did not train on", dict([*own.items()][-1:]), (before.simulated, after.simulated)),
    ):
        yield f"{title}: {len(marks[0]) or 'none; name some with --hold-out'}"
        for name, classes in rows.items():
            old, new = (tally(rooms, classes) for rooms in marks)
            if old.true or old.predicted or new.predicted:
                found, false = (
                    f"{old.right} -> {new.right}",
                    " -> ".join(str(t.predicted - t.right) for t in (old, new)),
                )
                yield f"{'  ' + name:{width}}{old.true:8}{found:>14}{false:>14}{f'{old.f1:.1f} -> {new.f1:.1f}':>16}"
