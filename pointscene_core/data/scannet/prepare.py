"""From a ScanNet download to data sets of samples."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pointscene_core.data.foreign_files import reading
from pointscene_core.data.jobs import run_jobs
from pointscene_core.data.sample import SUFFIX, write_sample
from pointscene_core.data.scannet.labels import LABEL_MAP, Category, read_label_map
from pointscene_core.data.scannet.scan import detection_sample, read_scan
from pointscene_core.data.scannet.scan2cad import Model, Placement, cad_sample, read_model, read_placements
from pointscene_core.data.scannet.scenecad import with_layout
from pointscene_core.data.shapes import read_shapes, write_shapes
from pointscene_core.errors import InputError, Setting
from pointscene_core.files import sole_writer, write_whole

FORMAT = 1
RECORD = "prepared.json"


@dataclass(frozen=True)
class Source:
    """Where the downloads are, and which labels to make. `pointscene prepare scannet --help` describes each field."""

    root: Path
    train_list: Path | None = None
    val_list: Path | None = None
    scenecad: Path | None = None
    layouts_only: bool = False
    face_origin: bool = False
    scan2cad: Path | None = None
    shapenet: Path | None = None
    same_class: bool = True

    def layout_of(self, name: str) -> Path | None:
        path = self.scenecad / f"{name}.json" if self.scenecad else None
        return path if path and path.exists() else None


@dataclass(frozen=True)
class Outcome:
    """One split's counts of scans: `written` now, `present` from an earlier run, and `unlabelled`, so left out."""

    written: int
    present: int
    unlabelled: int
    problems: dict[str, str] = field(default_factory=dict)


def prepare_scannet(source: Source, out: Path, workers: int) -> dict[str, Outcome]:
    """Write `out/train` and `out/val`, leaving the samples that are already there."""
    _check(source)
    label_map = read_label_map(source.root / LABEL_MAP)
    splits = _read_splits(source)
    placements = read_placements(source.scan2cad) if source.scan2cad else {}
    with sole_writer(out, "scans"):  # two runs would give the same rows of a shape library to different models
        _record_settings(source, splits, out)
        outcomes = {}
        for split, listed in (splits or {"train": _downloaded(source.root)}).items():
            folder = out / split
            names = [n for n in listed if source.layout_of(n) or not source.layouts_only]
            names = [n for n in names if placements.get(n) or not source.scan2cad]
            pending = {n: placements.get(n, []) for n in names if not (folder / f"{n}{SUFFIX}").exists()}
            models, broken = _extend_library(source, {p.name for ps in pending.values() for p in ps}, folder, workers)
            problems = {n: broken[p.name] for n, ps in pending.items() for p in ps if p.name in broken}
            jobs = {
                n: partial(_convert, source, n, label_map, ps, {p.name: models[p.name] for p in ps}, folder)
                for n, ps in pending.items()
                if n not in problems
            }
            written, failed = run_jobs(jobs, workers, "scan")
            outcomes[split] = Outcome(
                len(written), len(names) - len(pending), len(listed) - len(names), problems | failed
            )
    return outcomes


def _convert(
    source: Source,
    name: str,
    label_map: Mapping[str, Category],
    placements: Sequence[Placement],
    models: Mapping[str, Model],
    folder: Path,
) -> Path:
    scan = read_scan(source.root / "scans" / name, label_map)
    sample = cad_sample(scan, placements, models, source.same_class) if source.scan2cad else detection_sample(scan)
    if layout := source.layout_of(name):
        sample = with_layout(sample, layout, scan.alignment, source.face_origin)
    return write_sample(sample, folder)


def _extend_library(
    source: Source, names: set[str], folder: Path, workers: int
) -> tuple[dict[str, Model], dict[str, str]]:
    """Read models into a split's library. It only ever grows at its end, so that earlier samples' rows stay right."""
    if not names or not source.shapenet:
        return {}, {}
    read, broken = run_jobs({name: partial(read_model, source.shapenet, name) for name in names}, workers, "model")
    library = {shape.name: shape for shape in read_shapes(folder)} | {name: shape for name, (shape, _) in read.items()}
    write_shapes(list(library.values()), folder)
    return {name: Model(row, read[name][1]) for row, name in enumerate(library) if name in read}, broken


def _check(source: Source) -> None:
    if not _downloaded(source.root):
        raise InputError(f"{source.root} has no scans/ folder with scans such as scans/scene0000_00/")
    if bool(source.scan2cad) != bool(source.shapenet):
        raise InputError(
            Setting("scan2cad"), " and ", Setting("shapenet"), " go together: the boxes come from the models' bounds"
        )
    if source.shapenet and not source.shapenet.is_dir():
        raise InputError(f"{source.shapenet} is not a folder")
    if (source.layouts_only or source.face_origin) and not source.scenecad:
        raise InputError(Setting("layouts_only"), " and ", Setting("walls_face_origin"), " need ", Setting("scenecad"))
    if source.scenecad and not any(source.layout_of(name) for name in _downloaded(source.root)):
        raise InputError(f"{source.scenecad} holds no layout, such as scene0000_00.json, for any of the scans")


def _downloaded(root: Path) -> list[str]:
    return sorted(path.name for path in root.glob("scans/[!.]*") if path.is_dir())


def _read_splits(source: Source) -> dict[str, list[str]]:
    """The lists that were named, or else ScanNet's own where they lie in the root. Empty if there are none."""
    paths = {"train": source.train_list, "val": source.val_list}
    if not any(paths.values()):
        paths = {split: own for split in paths if (own := source.root / f"scannetv2_{split}.txt").exists()}
    splits = {}
    for split, path in paths.items():
        if path:
            with reading(path):
                splits[split] = sorted(set(path.read_text(encoding="utf-8-sig").split()))
                if odd := [name for name in splits[split] if Path(name).name != name]:
                    raise ValueError(f"{odd[0]!r} is not the name of a scan")
    if shared := sorted({*splits.get("train", ())} & {*splits.get("val", ())}):
        raise InputError(f"{shared[0]} is listed for both training and validation")
    return splits


def _record_settings(source: Source, splits: Mapping[str, list[str]], out: Path) -> None:
    """A restart with other settings would mix label systems, or leave validation scans among the training ones."""
    settings = {
        "format": FORMAT,
        "lists of scans": hashlib.sha256(json.dumps(splits).encode()).hexdigest(),
        "--scenecad": bool(source.scenecad),
        "--layouts-only": source.layouts_only,
        "--walls-face-origin": source.face_origin,
        "--scan2cad": bool(source.scan2cad),
        "--matching": source.same_class,
    }
    path = out / RECORD
    if not path.exists():
        write_whole(path, json.dumps(settings, indent=1).encode())
    with reading(path):
        earlier = json.loads(path.read_bytes())
        changed = [key for key, value in settings.items() if earlier[key] != value]
    if changed:
        names = [Setting(key[2:].replace("-", "_")) if key.startswith("--") else key for key in changed]
        listed = [part for name in names for part in (", ", name)][1:]
        raise InputError(f"{out} was begun with other settings (", *listed, "): choose another ", Setting("out"))
