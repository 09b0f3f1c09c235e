"""Loading trained networks that belong together."""

from collections.abc import Sequence
from pathlib import Path

import torch

from pointscene_core.errors import InputError, Setting
from pointscene_core.models.detections import Detector, Mesher
from pointscene_core.models.devices import memory_guard
from pointscene_core.models.weights import SHIPPED, weights_path
from pointscene_core.options import MODELS


def load_networks(
    model: str, folder: Path | None, device: torch.device, ops: str
) -> tuple[Sequence[Detector], Mesher | None]:
    """The detectors of one of `MODELS`, and the mesher of DOCTR's shape codes. `folder` None means the shipped ones."""
    if model not in MODELS:
        raise InputError(f"unknown model {model!r}: choose from {', '.join(MODELS)}")
    folder = folder or SHIPPED
    wanted = ("pq", "doctr") if model == "both" else (model,)
    present = [name for name in ("pq", "doctr") if weights_path(folder, name).exists()]
    if missing := [weights_path(folder, name) for name in wanted if name not in present]:
        remedy = (": set ", Setting("model"), f" to {present[0]}") if present else ()
        raise InputError(f"{missing[0]} does not exist", *remedy)
    detectors: list[Detector] = []
    mesher = None
    with memory_guard(device, "the networks"):
        if "pq" in wanted:
            from pointscene_core.models.pq.detector import PQDetector

            detectors.append(PQDetector(folder, device, ops))
        if "doctr" in wanted:
            from pointscene_core.models.doctr.detector import DoctrDetector

            detectors.append(doctr := DoctrDetector(folder, device, ops))
            mesher = _load_mesher(folder, doctr.shape_model, device) if doctr.shape_model else None
    return detectors, mesher


def _load_mesher(folder: Path, fingerprint: str, device: torch.device) -> Mesher:
    from pointscene_core.models.shape.model import ShapeModel

    source = folder if weights_path(folder, "shape").exists() else SHIPPED
    shapes = ShapeModel.load(source, device, graph=True)
    if shapes.fingerprint != fingerprint:
        raise InputError(
            f"{weights_path(folder, 'doctr')} was trained against the shape model {fingerprint}, "
            f"but {weights_path(source, 'shape')} is {shapes.fingerprint}"
        )
    return shapes.meshes
