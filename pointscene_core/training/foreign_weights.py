"""Other projects' checkpoints as this one's weights. No pickled code is run."""

import pickle
import re
import zipfile
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pointscene_core.data.foreign_files import reading
from pointscene_core.data.scannet.labels import DETECTION_CLASSES
from pointscene_core.errors import InputError, Setting
from pointscene_core.files import sole_writer
from pointscene_core.models.doctr.backbone import SparseUNet, UNetConfig
from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.pq.config import PQConfig
from pointscene_core.models.pq.network import PQTransformer
from pointscene_core.models.weights import weights_path, write_weights

State = dict[str, Tensor]

# Patterns that take a module's name in `PQTransformer` to its name in the authors' network, applied in turn.
_PQ_NAMES: tuple[tuple[str, Any], ...] = (
    (r"^backbone\.abstractions\.(\d)", lambda m: f"backbone.sa{int(m[1]) + 1}"),
    (r"^aggregation", "vote_aggregation"),
    (r"\.first\.", ".mlp_module.layer0."),
    (r"\.rest\.(\d)", lambda m: f".mlp_module.layer{int(m[1]) + 1}"),
    (r"\.propagations\.(\d)\.", lambda m: f".fp{int(m[1]) + 1}.mlp.layer"),
    (r"(layer\d)\.linear$", r"\1.conv"),
    (r"(layer\d)\.norm$", r"\1.bn.bn"),
    (r"trunk\.(\d)\.linear$", lambda m: f"conv{int(m[1]) + 1}"),
    (r"trunk\.(\d)\.norm$", lambda m: f"bn{int(m[1]) + 1}"),
    (r"^voting", "vote"),
    (r"^project_keys", "decoder_key_proj"),
    (r"^project_objects", "decoder_query_proj"),
    (r"^project_quads", "quad_decoder_query_proj"),
    (r"query_position", "self_posembed.position_embedding_head"),
    (r"key_position", "cross_posembed.position_embedding_head"),
    (r"embedding_head\.1$", "embedding_head.3"),
    (r"embedding_head\.0\.linear$", "embedding_head.0"),
    (r"embedding_head\.0\.norm$", "embedding_head.1"),
    (r"among\.norm$", "norm1"),
    (r"across\.norm$", "norm2"),
    (r"feed_forward\.norm$", "norm3"),
    (r"feed_forward\.widen$", "linear1"),
    (r"feed_forward\.narrow$", "linear2"),
    (r"among", "self_attn"),
    (r"across", "multihead_attn"),
    (r"\.out$", ".out_proj"),
    (r"^(object_heads.*)score$", r"\1objectness_scores_head"),
    (r"^(quad_heads.*)score$", r"\1quad_scores_head"),
    (r"classify$", "sem_cls_scores_head"),
    (r"^object_heads\.(\d)", lambda m: f"prediction_heads.{int(m[1]) - 1}" if int(m[1]) else "proposal"),
    (r"^quad_heads\.(\d)", lambda m: f"prediction_quad_heads.{int(m[1]) - 1}" if int(m[1]) else "quad_proposal"),
)
_OBJECT_GEOMETRY = ("center", "heading_class", "heading_residual", "size_class", "size_residual")
_QUAD_GEOMETRY = ("center", "normal_vector", "size")
_PACKED = ("query", "key", "value")
_UNET_STEM = "conv0p1s1.kernel"


class _Inert:
    """Stands in for every class and function that a checkpoint names beside its tensors."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def import_weights(path: Path, out: Path, means: Path | None = None) -> Path:
    """Write a checkpoint into the folder of weights `out`, and return the new file.

    PQ-Transformer needs `means`, its authors' scannet_means.npz. A U-Net gives DOCTR weights that hold the backbone
    alone: training can start from them, and nothing else loads them.
    """
    state, settings = read_checkpoint(path)
    name = "pq" if "quad_decoder_query_proj.weight" in state else "doctr"
    if name == "doctr" and not any(key.endswith(_UNET_STEM) for key in state):
        raise InputError(f"{path} holds neither PQ-Transformer nor a Res16UNet34C")
    with sole_writer(out, f"{name} weights"):
        if (written := weights_path(out, name)).exists():
            raise InputError(f"{written} already exists: choose another ", Setting("out"))
        if name == "doctr":
            unet = unet_network(state)
            write_weights(out, name, nn.ModuleDict({"backbone": unet}), DoctrConfig(unet=unet.config), (), {})
        elif means:
            network = pq_network(state, settings, _read_templates(means))
            write_weights(out, name, network, network.config, tuple(DETECTION_CLASSES.values()), {})
        else:
            raise InputError(
                "PQ-Transformer's checkpoints omit its size templates: give ", Setting("means"), " scannet_means.npz"
            )
    return written


def read_checkpoint(path: Path) -> tuple[State, Namespace]:
    """A checkpoint's tensors, without the prefix of distributed training, and its command-line settings, if any."""
    if torch.__version__ < "2.6":
        raise InputError(
            "importing weights needs PyTorch 2.6: earlier versions can be made to run code in a checkpoint"
        )
    with reading(path):
        try:
            named = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
            inert = {*named, "numpy.core.multiarray.scalar", "numpy.dtype"} - {"argparse.Namespace"}
            with torch.serialization.safe_globals([Namespace, *((_Inert, name) for name in inert)]):
                stored = torch.load(path, "cpu", weights_only=True)
            state = stored.get("model", stored.get("state_dict", stored))
            tensors = {key.removeprefix("module."): value for key, value in state.items() if isinstance(value, Tensor)}
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, AttributeError) as error:
            raise ValueError("not a PyTorch checkpoint of plain tensors") from error
    settings = stored.get("config")
    return tensors, settings if isinstance(settings, Namespace) else Namespace()


def pq_network(state: State, settings: Namespace, templates: np.ndarray) -> PQTransformer:
    """The `paper` network with the authors' weights. `templates` [18, 3] are the sizes that their checkpoints omit."""
    if getattr(settings, "use_color", False) or getattr(settings, "use_height", False):
        raise InputError("the checkpoint was trained with --use_color or --use_height; only xyz input can be imported")
    paper = PQConfig()
    config = replace(
        paper,
        object_proposals=getattr(settings, "num_target", paper.object_proposals),
        quad_proposals=getattr(settings, "quad_num_target", paper.quad_proposals),
    )
    network = PQTransformer(config, len(DETECTION_CLASSES))
    try:
        renamed = {key: _pq_tensor(key, state) for key in network.state_dict() if key != "coder.templates"}
    except KeyError as error:
        raise InputError(f"the checkpoint lacks {error}") from error
    _load(network, {**renamed, "coder.templates": torch.from_numpy(templates)})
    return network


def unet_network(state: State) -> SparseUNet:
    """The `paper` backbone with the weights of a Res16UNet34C, which may be part of a larger network such as Mask3D."""
    stem = next(key for key in state if key.endswith(_UNET_STEM))
    prefix = stem.removesuffix(_UNET_STEM)
    unet = SparseUNet(UNetConfig(stem_kernel=3 if len(state[stem]) == 3**3 else 5))
    _load(unet, {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)})
    return unet


def _read_templates(path: Path) -> np.ndarray:
    with reading(path):
        templates = np.load(path, allow_pickle=False)["arr_0"]
        if templates.shape != (len(DETECTION_CLASSES), 3):
            raise ValueError(f"it holds sizes of shape {templates.shape}, not ({len(DETECTION_CLASSES)}, 3)")
    return templates


def _pq_tensor(key: str, state: State) -> Tensor:
    """What the authors' `state` holds for one entry of `PQTransformer`'s."""
    module, part = key.rsplit(".", 1)
    for pattern, replacement in _PQ_NAMES:
        module = re.sub(pattern, replacement, module)
    parent, _, name = module.rpartition(".")
    if name in _PACKED:
        return state[f"{parent}.in_proj_{part}"].chunk(3)[_PACKED.index(name)]
    if name in ("offset", "residual"):
        value = state[f"{parent}.conv3.{part}"][slice(3) if name == "offset" else slice(3, None)]
    elif name == "geometry":
        heads = _QUAD_GEOMETRY if key.startswith("quad") else _OBJECT_GEOMETRY
        value = torch.cat([state[f"{parent}.{head}_head.{part}"] for head in heads])
    else:
        value = state[f"{module}.{part}"]
    return value.flatten(1) if value.ndim > 2 else value


def _load(network: nn.Module, state: Mapping[str, Tensor]) -> None:
    wanted = network.state_dict()
    for key, value in wanted.items():
        if key not in state:
            raise InputError(f"the checkpoint lacks {key}")
        if state[key].shape != value.shape:
            raise InputError(f"the checkpoint's {key} has shape {list(state[key].shape)}, not {list(value.shape)}")
        if not state[key].isfinite().all():
            raise InputError(f"the checkpoint's {key} holds values that are not finite")
    network.load_state_dict({key: state[key] for key in wanted})
