"""Loading trained networks that belong together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from pointscene_core.assemble.tile import Mesher
from pointscene_core.defaults import MODELS
from pointscene_core.detections import Detector
from pointscene_core.errors import InputError
from pointscene_core.weights.store import SHIPPED, weights_path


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
        raise InputError(f"{missing[0]} does not exist" + (f": set --model {present[0]}" if present else ""))
    detectors: list[Detector] = []
    mesher = None
    with memory_guard(device, "the networks"):
        if "pq" in wanted:
            from pointscene_core.pq.detector import PQDetector

            detectors.append(PQDetector(folder, device, ops))
        if "doctr" in wanted:
            from pointscene_core.doctr.detector import DoctrDetector

            detectors.append(doctr := DoctrDetector(folder, device, ops))
            mesher = _load_mesher(folder, doctr.shape_model, device) if doctr.shape_model else None
    return detectors, mesher


def _load_mesher(folder: Path, fingerprint: str, device: torch.device) -> Mesher:
    from pointscene_core.shape.model import ShapeModel

    source = folder if weights_path(folder, "shape").exists() else SHIPPED
    shapes = ShapeModel.load(source, device, graph=True)
    if shapes.fingerprint != fingerprint:
        raise InputError(
            f"{weights_path(folder, 'doctr')} was trained against the shape model {fingerprint}, "
            f"but {weights_path(source, 'shape')} is {shapes.fingerprint}"
        )
    return shapes.meshes


@contextmanager
def memory_guard(device: torch.device, what: str) -> Iterator[None]:
    """Turn running out of memory into an `InputError`, after which the device can be used again."""
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        torch.cuda.empty_cache()
        raise InputError(f"{device} has too little free memory for {what}: free some, or set --device cpu") from None
    except MemoryError:
        raise InputError(f"there is too little free memory for {what}") from None
