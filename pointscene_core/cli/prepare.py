"""Turn ScanNet or your own labelled clouds into data sets, or import another project's weights."""

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pointscene_core.cli.wording import in_flags
from pointscene_core.errors import InputError

if TYPE_CHECKING:
    from pointscene_core.data.own.prepare import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources = parser.add_subparsers(title="sources", metavar="SOURCE", required=True)
    for name, add, prepare in (
        ("scannet", _add_scannet, _prepare_scannet),
        ("own", _add_own, _prepare_own),
        ("weights", _add_weights, _prepare_weights),
    ):
        source = sources.add_parser(name, help=prepare.__doc__, description=prepare.__doc__)
        add(source)
        source.set_defaults(prepare=prepare)


def run(args: argparse.Namespace) -> int:
    return args.prepare(args)


def _add_scannet(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("root", type=Path, help="the folder with scans/ and scannetv2-labels.combined.tsv")
    add("--out", type=Path, required=True, metavar="DIR", help="DIR/train and DIR/val are written")
    add("--train-list", type=Path, metavar="FILE", help="training scans, one a line (ROOT/scannetv2_train.txt)")
    add("--val-list", type=Path, metavar="FILE", help="validation scans (ROOT/scannetv2_val.txt)")
    add("--scenecad", type=Path, metavar="DIR", help="SceneCAD's layouts, one JSON file a scan: adds walls")
    add("--layouts-only", action="store_true", help="leave out scans without a layout, as PQ-Transformer does")
    add("--walls-face-origin", action="store_true", help="turn walls to the origin, as PQ-Transformer's labels do")
    add(
        "--scan2cad", type=Path, metavar="FILE", help="full_annotations.json: gives DOCTR's 8 classes, poses and shapes"
    )
    add("--shapenet", type=Path, metavar="DIR", help="ShapeNetCore.v2, with the models that --scan2cad names")
    add("--matching", choices=("doctr", "dimr"), default="doctr", help="dimr lets a model take any class's instance")
    add("--workers", type=int, default=min(os.cpu_count() or 1, 16), metavar="N", help="processes (%(default)s)")


def _prepare_scannet(args: argparse.Namespace) -> int:
    """ScanNet v2, optionally with SceneCAD, Scan2CAD and ShapeNet. Run it again to go on where it stopped."""
    from pointscene_core.data.scannet.prepare import Source, prepare_scannet

    source = Source(
        root=args.root,
        train_list=args.train_list,
        val_list=args.val_list,
        scenecad=args.scenecad,
        layouts_only=args.layouts_only,
        face_origin=args.walls_face_origin,
        scan2cad=args.scan2cad,
        shapenet=args.shapenet,
        same_class=args.matching == "doctr",
    )
    outcomes = prepare_scannet(source, args.out, args.workers)
    for split, outcome in outcomes.items():
        for name, problem in sorted(outcome.problems.items()):
            print(f"{name}: {in_flags(problem)}", file=sys.stderr)
        print(
            f"{args.out / split}: {outcome.written} written, {outcome.present} already there, "
            f"{outcome.unlabelled} left out for lack of labels, {len(outcome.problems)} failed"
        )
    if "val" not in outcomes:
        print("There is no validation set: see --val-list.")
    return int(any(outcome.problems for outcome in outcomes.values()))


def _add_own(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, help="clouds NAME.ply, .pcd, ..., with labels in NAME.json or NAME/scene.json")
    add("--out", type=Path, metavar="DIR", help="the data set to write")
    add("--labels", type=Path, metavar="DIR", help="where the label files are, if not beside the clouds")
    add("--classes", nargs="+", metavar="LABEL", help="the class list (the shipped classes, then any new labels)")
    add("--fronts", action="store_true", help="every box's own +x is the front of its object")
    add("--check", action="store_true", help="say what is wrong, and write nothing")


def _prepare_own(args: argparse.Namespace) -> int:
    """A folder of your own clouds with label files or corrected scene.json files."""
    from pointscene_core.data.own.prepare import prepare_own

    if not args.out and not args.check:
        raise InputError("give --out DIR, or --check")
    out = None if args.check else args.out
    outcome = prepare_own(args.folder, args.labels or args.folder, out, args.classes, args.fronts)
    print_findings(outcome)
    done = f"rooms written to {out}" if out else "usable rooms"
    print(f"{done}: {len(outcome.rooms)}; errors: {len(outcome.problems)}")
    return int(bool(outcome.problems))


def print_findings(outcome: "Outcome") -> None:
    """What the check of a user's labels found, and how many boxes each class has."""
    for kind, lines in (("note", outcome.notes), ("error", outcome.problems)):
        for line in lines:
            print(f"{kind}: {in_flags(line)}", file=sys.stderr)
    for label, count in outcome.boxes.most_common():
        print(f"{label:16}{count:5}")


def _add_weights(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="a PyTorch checkpoint")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder of weights to write to")
    add("--means", type=Path, metavar="FILE", help="for PQ-Transformer: scannet/meta_data/scannet_means.npz")


def _prepare_weights(args: argparse.Namespace) -> int:
    """A checkpoint of PQ-Transformer's authors, or MinkowskiEngine Res16UNet34C weights for DOCTR's backbone."""
    from pointscene_core.training.foreign_weights import import_weights

    print(f"wrote {import_weights(args.file, args.out, args.means)}")
    return 0
