"""A trained shape model: shapes to codes for DOCTR to learn, and its codes back to meshes."""

import hashlib
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from pointscene_core.errors import InputError
from pointscene_core.models.shape.config import ShapeConfig
from pointscene_core.models.shape.meshing import ConvexMesher, unit_box
from pointscene_core.models.shape.network import ShapeNetwork
from pointscene_core.models.shape.voxels import encoder_grids
from pointscene_core.models.weights import Weights, read_weights
from pointscene_core.scene import Mesh, Shape

_BATCH = 64


class ShapeModel:
    """`fingerprint` identifies the stored weights: a code means something only to the model that it was learnt from."""

    def __init__(self, weights: Weights, device: torch.device | str, graph: bool = False) -> None:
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
        self._mesher = ConvexMesher(network.tree.members().numpy())
        self._device = torch.device(device)
        self._network = network.eval().to(device)
        self._graph = _DecoderGraph(self._network, self._device) if graph and self._device.type == "cuda" else None

    @classmethod
    def load(cls, folder: Path, device: torch.device | str, graph: bool = False) -> "ShapeModel":
        """With `graph`, a GPU decodes by replaying a CUDA graph."""
        return cls(read_weights(folder, "shape"), device, graph)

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

    def meshes(self, codes: np.ndarray, labels: Sequence[str]) -> list[Mesh]:
        """A mesh filling [-0.5, 0.5]^3 for each of [K, latent] codes; the box for an unknown label or a NaN code."""
        if len(labels) == 0:
            return []
        if codes.shape != (len(labels), self.latent):
            raise ValueError(f"expected codes of shape {(len(labels), self.latent)}, got {codes.shape}")
        classes = np.array([self._rows.get(label, -1) for label in labels], np.int64)
        meshes: list[Mesh] = []
        for start in range(0, len(labels), _BATCH):
            rows = slice(start, start + _BATCH)
            planes = np.ascontiguousarray(self._decode(codes[rows], np.maximum(classes[rows], 0)), np.float64)
            usable = np.isfinite(planes.sum((1, 2))) & (classes[rows] >= 0)
            made = iter(self._mesher.batch(planes[usable]))
            meshes += [next(made) if use else unit_box() for use in usable]
        return meshes

    def _decode(self, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        if self._graph:
            return self._graph.decode(codes, classes)
        with torch.inference_mode(), torch.autocast(self._device.type, enabled=False):
            inputs = torch.tensor(codes, dtype=torch.float32), torch.from_numpy(classes)
            return self._network.decode(*(tensor.to(self._device) for tensor in inputs)).cpu().numpy()


class _DecoderGraph:
    """The decoder recorded for `_BATCH` shapes: launching its small kernels one by one takes longer than they run."""

    def __init__(self, network: ShapeNetwork, device: torch.device) -> None:
        self._lock = threading.Lock()
        with torch.cuda.device(device), torch.no_grad(), torch.autocast("cuda", enabled=False):
            torch.cuda.synchronize()  # the weights came on another stream
            self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            with torch.cuda.stream(self._stream):
                self._codes = torch.zeros(_BATCH, network.config.latent, device=device)
                self._classes = torch.zeros(_BATCH, dtype=torch.int64, device=device)
                network.decode(self._codes, self._classes)  # sets up cuBLAS
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._planes = network.decode(self._codes, self._classes)

    def decode(self, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Planes [K, P, 4] for up to `_BATCH` `codes` [K, latent] and `classes` [K] int64."""
        count = len(classes)
        with self._lock, torch.cuda.stream(self._stream):
            self._codes[:count].copy_(torch.tensor(codes, dtype=torch.float32))
            self._classes[:count].copy_(torch.from_numpy(classes))
            self._graph.replay()
            return self._planes[:count].cpu().numpy()


def _fingerprint(weights: Weights) -> str:
    digest = hashlib.sha256(repr(weights.classes).encode())
    for key in sorted(weights.state):
        digest.update(weights.state[key].numpy().tobytes())
    return digest.hexdigest()[:16]
