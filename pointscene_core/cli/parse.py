"""Find the objects, walls and rooms in cloud files, meshes or bags."""

import argparse
import gc
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from pointscene_core.cli.wording import in_flags, printable
from pointscene_core.errors import InputError, Setting
from pointscene_core.options import MIN_SCORE, MODELS, QUALITIES, ROBOT_RANGES, UP_AXES, Robot, metres_per_unit

if TYPE_CHECKING:
    from pointscene_core.files import Moves
    from pointscene_core.parser import SceneParser
    from pointscene_core.prepare.cloud import RawCloud
    from pointscene_core.scene import Scene


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        type=Path,
        nargs="+",
        metavar="INPUT",
        help="PLY, PCD, LAS, LAZ, E57, OctoMap, a mesh, text, NPY or a bag",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="each input's files go to DIR/<its stem>/")
    add_scan_arguments(parser)


def add_scan_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--up", choices=("auto", *UP_AXES), default="auto", metavar="AXIS", help="auto, z, y, x, -z, -y or -x (auto)")
    add(
        "--units",
        type=_units,
        default="m",
        metavar="U",
        help="m, cm, mm, ft, in, the metres in a unit, or auto for a scan without true scale; results keep them (m)",
    )
    add("--distance-field", metavar="NAME", help="the field of signed distances, if the points are TSDF voxels")
    add("--previous", type=Path, metavar="DIR", help="an earlier result of the same place, whose ids and labels last")
    add("--topic", help="the map's topic, in a bag that has clouds on several")
    for name, metavar, meaning in (
        ("robot_height", "M", "things up to this many metres over the ground block the map"),
        ("step_height", "M", "steps and things higher than this many metres block it"),
        ("max_slope", "DEG", "so does ground steeper than this"),
    ):
        add(
            in_flags(Setting(name)),
            type=float,
            default=getattr(Robot, name),
            metavar=metavar,
            help=f"{meaning} (%(default)s)",
        )
    add_network_arguments(parser)


def _units(text: str) -> str:
    try:
        metres_per_unit(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(error) from error
    return text


def add_network_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", choices=MODELS, default="both", help="pq gives boxes and walls, doctr masks and meshes (both)")
    add("--min-score", type=float, default=MIN_SCORE, metavar="S", help="leave out less certain objects (%(default)s)")
    add("--quality", choices=QUALITIES, default="normal", help="high merges four views, in four times as long (normal)")
    add("--device", default="auto", metavar="D", help="auto, cpu, cuda or cuda:N (auto)")
    add("--ops", default="auto", metavar="B", help="the operators' back end: auto, reference or upstream (auto)")
    add("--weights", type=Path, metavar="DIR", help="a folder of weights to use in place of the shipped ones")


def load_parser(args: argparse.Namespace) -> "SceneParser":
    from pointscene_core.parser import SceneParser

    given = {name: value for name, value in vars(args).items() if name in ROBOT_RANGES}
    return SceneParser(args.model, args.device, args.ops, args.weights, args.min_score, quality=args.quality, **given)


def run(args: argparse.Namespace) -> int:
    gc.disable()  # the libraries make many lasting objects: searching them for garbage is a quarter of a short run
    try:
        from pointscene_core.io.readers.formats import read_cloud
        from pointscene_core.io.writers.result_folder import read_scene

        previous = read_scene(args.previous) if args.previous else None
        args.out.mkdir(parents=True, exist_ok=True)
        parser, failed = load_parser(args), False
    finally:
        gc.freeze()
        gc.enable()
    places = {path: Path(os.path.realpath(path)) for path in args.inputs}  # an earlier input's results may move one
    for path, name in zip(args.inputs, folder_names(args.inputs), strict=True):
        try:
            source = path if path.resolve() == places[path] else places[path]
            cloud = read_cloud(source, args.distance_field, args.topic, args.units)
            folder = args.out / name
            moves = parse_and_save(parser, cloud, str(path), folder, args.up, args.units, places.values(), previous)
            places = {given: moves.get(place, place) for given, place in places.items()} if moves else places
        except Exception as error:  # Whatever one input causes, the next one gets its turn.
            cause = in_flags(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
            print(printable(f"pointscene: {path}: {cause}"), file=sys.stderr)
            failed = True
    return int(failed)


def parse_and_save(
    parser: "SceneParser",
    cloud: "RawCloud",
    name: str,
    folder: Path,
    up: str = "auto",
    units: str = "m",
    inputs: Collection[Path] = (),
    previous: "Scene | None" = None,
) -> "Moves":
    """Parse one cloud, with a progress bar if that takes long, write its files and print what was found."""
    from tqdm import tqdm

    from pointscene_core.io.writers.save import save_scene
    from pointscene_core.io.writers.summary import headline, summary

    with tqdm(desc=printable(name), unit="tile", delay=1.0, mininterval=0.5, leave=False) as bar:

        def progress(done: int, total: int) -> None:
            if total > 1:
                bar.total = total
                bar.update(done - bar.n)

        scene = parser.parse(cloud.points, cloud.colors, cloud.distances, up, units, progress=progress)
    if previous:
        from pointscene_core.tracking.previous import continue_scene

        scene = continue_scene(previous, scene)
    moves = save_scene(scene, folder, inputs, durable=False)  # after a power cut, the input can be parsed again
    lines = [
        f"{name}: {headline(scene)}",
        *map(in_flags, summary(scene)),
        *_changes(scene, previous),
        f"written to {folder}",
    ]
    print(*map(printable, lines), sep="\n  ", flush=True)
    return moves


def _changes(scene: "Scene", previous: "Scene | None") -> list[str]:
    labels = {item.id: item.label for each in (previous, scene) if each for item in each.objects}
    return [f"{labels[change.id]} {change.id} has {change.change}" for change in scene.changes]


def folder_names(paths: Sequence[Path]) -> Iterator[str]:
    """Each input's stem. One that an earlier input has taken, in any case of letters, gets _2, _3 and so on."""
    stems = [(path.resolve().name if path.is_dir() else path.stem).strip(".") or "scene" for path in paths]
    reserved = {stem.casefold() for stem in stems}
    used: set[str] = set()
    for stem in stems:
        name = stem
        if stem.casefold() in used:
            name = next(new for n in count(2) if (new := f"{stem}_{n}").casefold() not in reserved | used)
        used.add(name.casefold())
        yield name
