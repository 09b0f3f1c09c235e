"""`prepare weights`: checkpoints in the layouts of PQ-Transformer's authors and of Mask3D."""

from argparse import Namespace
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch import nn

from pointscene_core.cli.main import main
from pointscene_core.models.doctr.backbone import SparseUNet, UNetConfig
from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.network import Doctr
from pointscene_core.models.pq.detector import PQDetector
from pointscene_core.models.settings import updated
from pointscene_core.models.weights import read_weights
from pointscene_core.training.foreign_weights import read_checkpoint
from pointscene_core.training.transfer import transfer

pytestmark = pytest.mark.skipif(torch.__version__ < "2.6", reason="importing weights needs PyTorch 2.6")

WIDTH = 288
SHARED_MLPS = {
    "backbone.sa1.mlp_module": (3, 128, 128, 256),
    "backbone.sa2.mlp_module": (259, 256, 256, 512),
    "backbone.sa3.mlp_module": (515, 256, 256, 512),
    "backbone.sa4.mlp_module": (515, 256, 256, 512),
    "backbone.fp1.mlp": (1024, 512, 512),
    "backbone.fp2.mlp": (1024, 512, WIDTH),
    "vote_aggregation.mlp_module": (291, WIDTH, WIDTH, WIDTH),
}
OBJECT_OUTPUTS = {
    "objectness_scores": 2, "center": 3, "heading_class": 1, "heading_residual": 1, "size_class": 18,
    "size_residual": 54, "sem_cls_scores": 18,
}  # fmt: skip
QUAD_OUTPUTS = {"quad_scores": 2, "center": 3, "normal_vector": 3, "size": 2}


def authors_state():
    def pointwise(outputs=WIDTH, inputs=WIDTH):
        return nn.Conv1d(inputs, outputs, 1)

    modules = {f"{name}_proj": pointwise() for name in ("decoder_key", "decoder_query", "quad_decoder_query")}
    for name, widths in SHARED_MLPS.items():
        for k, (inputs, outputs) in enumerate(pairwise(widths)):
            modules[f"{name}.layer{k}.conv"] = nn.Conv2d(inputs, outputs, 1, bias=False)
            modules[f"{name}.layer{k}.bn.bn"] = nn.BatchNorm2d(outputs)
    heads = {"vote": {}, "proposal": OBJECT_OUTPUTS, "quad_proposal": QUAD_OUTPUTS}
    modules["vote.conv3"] = pointwise(291)
    for k in range(6):
        heads |= {f"prediction_heads.{k}": OBJECT_OUTPUTS, f"prediction_quad_heads.{k}": QUAD_OUTPUTS}
        modules[f"decoder.{k}"] = nn.TransformerDecoderLayer(WIDTH, 8, 2048)
        for kind in ("self", "cross"):
            position = nn.Sequential(pointwise(inputs=3), nn.BatchNorm1d(WIDTH), nn.ReLU(), pointwise())
            for name in (f"decoder.{k}.{kind}_posembed", f"decoder_{kind}_posembeds.{k}"):
                modules[f"{name}.position_embedding_head"] = position
    for name, outputs in heads.items():
        modules |= {f"{name}.{part}_head": pointwise(count) for part, count in outputs.items()}
        for k in (1, 2):
            modules |= {f"{name}.conv{k}": pointwise(), f"{name}.bn{k}": nn.BatchNorm1d(WIDTH)}
    return {f"module.{name}.{key}": v for name, module in modules.items() for key, v in module.state_dict().items()}


class Touch:
    """Unpickling one creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def prepare(folder, *options):
    return main(["prepare", "weights", str(folder / "given.pth"), "--out", str(folder / "out"), *map(str, options)])


def test_the_authors_checkpoint_becomes_the_paper_network(tmp_path, capsys):
    state, means = authors_state(), np.random.default_rng(0).uniform(0.3, 2, (18, 3))
    assert len(state) == 810
    stored = {
        "config": Namespace(num_target=128),
        "model": state,
        "scheduler": {"rate": np.float64(1)},
        "epoch": "last",
    }
    torch.save(stored, tmp_path / "given.pth")
    np.savez(tmp_path / "means.npz", means)
    assert prepare(tmp_path) == 1
    assert "--means" in capsys.readouterr().err
    assert prepare(tmp_path, "--means", tmp_path / "means.npz") == 0

    ours = read_weights(tmp_path / "out", "pq").state
    np.testing.assert_allclose(ours.pop("coder.templates"), means, rtol=1e-3)
    theirs = [value for key, value in state.items() if "posembeds" not in key]
    totals = [
        sum(value.half().double().square().sum().item() for value in values) for values in (theirs, ours.values())
    ]
    assert totals[0] == pytest.approx(totals[1], rel=1e-12), "every number is used once"
    packed = state["module.decoder.2.multihead_attn.in_proj_weight"]
    assert ours["decoder.2.across.key.weight"].equal(packed[WIDTH : 2 * WIDTH].half())
    assert ours["quad_heads.6.geometry.bias"][3:6].equal(
        state["module.prediction_quad_heads.5.normal_vector_head.bias"]
    )
    detector = PQDetector(tmp_path / "out", torch.device("cpu"))
    assert (detector.config.object_proposals, len(detector.classes)) == (128, 18)

    assert prepare(tmp_path, "--means", tmp_path / "means.npz") == 1
    assert "already exists" in capsys.readouterr().err


def test_a_backbone_inside_a_larger_checkpoint_starts_doctr(tmp_path):
    given = SparseUNet(UNetConfig()).state_dict()
    state = {f"model.backbone.{key}": value for key, value in (given | {"final.kernel": torch.ones(96, 20)}).items()}
    torch.save({"state_dict": state | {"model.head.bias": torch.ones(2)}}, tmp_path / "given.pth")
    assert prepare(tmp_path) == 0
    weights = read_weights(tmp_path / "out", "doctr")
    network = Doctr(updated(DoctrConfig(), weights.config), 2)
    transfer(weights, network, ("chair", "table"))
    torch.testing.assert_close(network.backbone.state_dict(), given, rtol=1e-3, atol=1e-7)


def test_pickled_code_is_never_run(tmp_path, capsys):
    stored = {"state_dict": {"bias": torch.ones(2)}, "hyper_parameters": Touch(tmp_path / "touched")}
    torch.save(stored, tmp_path / "given.pth")
    assert list(read_checkpoint(tmp_path / "given.pth")[0]) == ["bias"]
    torch.save(stored, tmp_path / "given.pth", _use_new_zipfile_serialization=False)
    assert prepare(tmp_path) == 1
    assert "not a PyTorch checkpoint of plain tensors" in capsys.readouterr().err
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"weight": torch.ones(1)}, "holds neither"),
        (torch.ones(1), "not a PyTorch checkpoint"),
        ({"conv0p1s1.kernel": torch.ones(125, 6, 32)}, "has shape [125, 6, 32], not [125, 3, 32]"),
        (b"<html>Sign in to download</html>", "not a PyTorch checkpoint"),
        (b"", "not a PyTorch checkpoint"),
    ],
)
def test_other_files_are_refused(tmp_path, capsys, stored, message):
    path = tmp_path / "given.pth"
    path.write_bytes(stored) if isinstance(stored, bytes) else torch.save(stored, path)
    assert prepare(tmp_path) == 1
    assert message in capsys.readouterr().err
