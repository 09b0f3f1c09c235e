"""The library: the shipped parser stage by stage, and the papers' networks."""

import resource
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.clouds import building, rooms, with_voxels
from benchmarks.timing import Row, against, milliseconds, peers, product
from pointscene_core import SceneParser, save_scene
from pointscene_core.models.doctr import config as doctr_config
from pointscene_core.models.doctr.backbone import DEPTH, SparseUNet, UNetConfig
from pointscene_core.models.doctr.detector import DoctrDetector
from pointscene_core.models.doctr.network import Doctr
from pointscene_core.models.pq import config as pq_config
from pointscene_core.models.pq.detector import PQDetector
from pointscene_core.models.pq.network import PQTransformer
from pointscene_core.models.weights import write_weights
from pointscene_core.ops.backend import cloud_kernels, use_backend
from pointscene_core.ops.sparse import build_pyramid
from pointscene_core.prepare.columns import build_columns
from pointscene_core.prepare.offload import offloading
from pointscene_core.prepare.thinning import POINT_SPACING, thin
from pointscene_core.scene import LABELS

PEER_REPEATS = 3


def parsing(device: torch.device) -> Iterator[Row]:
    """From points in host memory to the finished scene."""
    repeats = 101 if device.type == "cuda" else 25
    for model in ("both", "pq"):
        parser = SceneParser(model, device)
        parser.warm_up()
        for points in (20_000, 100_000):
            work, clouds = f"parse {model}, {points:,} points", rooms(points, repeats)
            ours, stages = _stages(parser, clouds)
            detail = f"{np.median(ours) / product():.2f} products; 99th percentile {np.percentile(ours, 99):.1f}"
            yield Row(work, float(np.median(ours)), "ms", f"{detail}; {stages}")
        if model == "both":
            yield _writing(parser, clouds, ours)
            yield Row("peak host memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, "GB")
            if device.type == "cuda":
                yield Row("peak GPU memory reserved", torch.cuda.max_memory_reserved() / 2**30, "GB")
            for ops in peers("MinkowskiEngine"):
                yield against(
                    work, ops, milliseconds(SceneParser(model, device, ops).parse, clouds[:PEER_REPEATS]), ours
                )


def cloud_passes(device: torch.device) -> Iterator[Row]:
    """The passes over a whole cloud that a GPU takes over, with their round trips."""
    if not (kernels := cloud_kernels(device, "auto")):
        return
    for cloud in rooms(100_000, 1)[0], building(10):
        points = [cloud.astype(np.float64)] * 11
        for work, call in (("thinning", partial(thin, spacing=POINT_SPACING)), ("columns", build_columns)):
            with offloading(kernels):
                ours = float(np.median(milliseconds(call, points)))
            host = np.median(milliseconds(call, points))
            yield Row(f"{work}, {len(cloud):,} points", ours, "ms", f"the host takes {host / ours:.1f}x")


def buildings(device: torch.device) -> Iterator[Row]:
    parser = SceneParser(device=device)
    parser.warm_up()
    small, stages = _stages(parser, [building(10)] * 2)
    yield Row("parse both, 10 rooms, 1 million points", float(small[0]), "ms", stages)
    large, stages = _stages(parser, [building(1), building(100)])
    yield Row(
        "parse both, 100 rooms, 10 million points", float(large[0]), "ms", f"{large[0] / small[0]:.1f}x; {stages}"
    )


def papers(device: torch.device) -> Iterator[Row]:
    """Untrained `paper` networks, from points in host memory to detections after NMS."""
    repeats = 21 if device.type == "cuda" else 4
    torch.manual_seed(0)
    with TemporaryDirectory() as name:
        folder, pq = Path(name), pq_config.PRESETS["paper"]
        doctr = replace(doctr_config.PRESETS["paper"], superpoints=False)
        write_weights(folder, "pq", PQTransformer(pq, 18), pq, LABELS[:18], {})
        write_weights(folder, "doctr", Doctr(doctr, 18), doctr, LABELS[:18], {})
        scans, dense = rooms(40_000, repeats), with_voxels(115_000, doctr.voxel, 4)
        for work, detector, clouds, package in (
            ("PQ paper, 40,000 points", PQDetector, scans, "pointnet2_ops"),
            ("DOCTR paper, 115,000 voxels", DoctrDetector, (dense * repeats)[:repeats], "MinkowskiEngine"),
        ):
            ours = milliseconds(detector(folder, device).detect, clouds)
            yield Row(work, float(np.median(ours)), "ms")
            for ops in peers(package):
                yield against(
                    work, ops, milliseconds(detector(folder, device, ops).detect, clouds[:PEER_REPEATS]), ours
                )
        whole, stages = _stages(SceneParser("pq", device, weights=folder), scans)
        yield Row("PQ paper, 40,000 points, levelled and assembled", float(np.median(whole)), "ms", stages)


@torch.no_grad()
def sparse_unet(device: torch.device) -> Iterator[Row]:
    """Res16UNet34C in float32, with the building of its tables."""
    network = SparseUNet(UNetConfig()).eval().to(device)
    clouds = [torch.from_numpy(cloud).to(device)[None] for cloud in with_voxels(115_000, 0.02, 4)]

    def run(ops: str, cloud: torch.Tensor) -> None:
        with use_backend(ops):
            pyramid = build_pyramid(cloud, cloud[..., 0].isfinite(), 0.02, DEPTH, stem_kernel=5)
            network(pyramid.levels[0].coords * 0.02, pyramid)

    work, ours = "Res16UNet34C, 115,000 voxels", milliseconds(partial(run, "auto"), clouds)
    yield Row(work, float(np.median(ours)), "ms")
    for ops in peers("MinkowskiEngine"):
        yield against(work, ops, milliseconds(partial(run, ops), clouds), ours)


def _writing(parser: SceneParser, clouds: list[np.ndarray], parses: np.ndarray) -> Row:
    scenes = [parser.parse(cloud) for cloud in clouds[:13]]
    with TemporaryDirectory() as name:
        taken = float(np.median(milliseconds(lambda scene: save_scene(scene, Path(name, str(id(scene)))), scenes)))
    return Row("writing a room's files", taken, "ms", f"{taken / np.median(parses):.0%} of its parse")


def _stages(parser: SceneParser, clouds: list[np.ndarray]) -> tuple[np.ndarray, str]:
    """Each cloud's time, and the stages' medians in words."""
    seconds = []
    times = milliseconds(lambda cloud: seconds.append(parser.parse(cloud).report.seconds), clouds)
    return times, ", ".join(f"{stage} {1000 * np.median([s[stage] for s in seconds[1:]]):.1f}" for stage in seconds[0])
