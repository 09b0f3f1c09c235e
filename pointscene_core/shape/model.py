"""A trained shape model: shapes to codes for DOCTR to learn, and its codes back to meshes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from pointscene_core.data.shapes import Shape
from pointscene_core.errors import InputError
from pointscene_core.scene import Mesh
from pointscene_core.shape.config import ShapeConfig
from pointscene_core.shape.meshing import Mesher, unit_box
from pointscene_core.shape.network import ShapeNetwork
from pointscene_core.shape.voxels import encoder_grids
from pointscene_core.weights.store import Weights, read_weights

_BATCH = 64


class ShapeModel:
    """`fingerprint` identifies the stored weights: a code means something only to the model that it was learnt from."""

    def __init__(self, weights: Weights, device: torch.device | str) -> None:
        try:
            config = ShapeConfig(**weights.config)
            network = ShapeNetwork(config, len(weights.classes))
        except (TypeError, KeyError) as error:
            raise InputError(f"{weights.path} has a configuration that this version does not know: {error}") from error
        weights.load_into(network)
        self.classes = weights.classes
        self.latent = config.latent
        self.fingerprint = _fingerprint(weights)
        self._rows = {label: row for row, label in enumerate(self.classes)}
        self._mesher = Mesher(network.tree.members().numpy())
        self._device = torch.device(device)
        self._network = network.eval().to(device)

    @classmethod
    def load(cls, folder: Path, device: torch.device | str) -> "ShapeModel":
        return cls(read_weights(folder, "shape"), device)

    @torch.inference_mode()
    def encode(self, shapes: Sequence[Shape], mirrored: bool = False) -> np.ndarray:
        """[S, 2 * latent] float32 means, then log-variances; NaN for an unknown class. `mirrored` negates y."""
        codes = np.full((len(shapes), 2 * self.latent), np.nan, np.float32)
        known = [row for row, shape in enumerate(shapes) if shape.label in self._rows]
        for start in range(0, len(known), _BATCH):
            rows = known[start : start + _BATCH]
            grids = torch.from_numpy(encoder_grids([shapes[row] for row in rows], self._network.config))
            labels = torch.tensor([self._rows[shapes[row].label] for row in rows], device=self._device)
            grids = grids.to(self._device)
            codes[rows] = torch.cat(self._network.encode(grids.flip(2) if mirrored else grids, labels), 1).cpu().numpy()
        return codes

    @torch.inference_mode()
    def meshes(self, codes: np.ndarray, labels: Sequence[str]) -> list[Mesh]:
        """A mesh filling [-0.5, 0.5]^3 for each of [K, latent] codes; the box for an unknown label or a NaN code."""
        if len(labels) == 0:
            return []
        if codes.shape != (len(labels), self.latent):
            raise ValueError(f"expected codes of shape {(len(labels), self.latent)}, got {codes.shape}")
        classes = torch.tensor([self._rows.get(label, 0) for label in labels], device=self._device)
        with torch.autocast(self._device.type, enabled=False):
            decoded = self._network.decode(torch.tensor(codes, dtype=torch.float32, device=self._device), classes)
        planes = np.ascontiguousarray(decoded.cpu().numpy(), np.float64)
        usable = np.isfinite(planes.sum((1, 2)))
        return [
            self._mesher(planes[row]) if usable[row] and label in self._rows else unit_box()
            for row, label in enumerate(labels)
        ]


def _fingerprint(weights: Weights) -> str:
    digest = hashlib.sha256(repr(weights.classes).encode())
    for key in sorted(weights.state):
        digest.update(weights.state[key].numpy().tobytes())
    return digest.hexdigest()[:16]
