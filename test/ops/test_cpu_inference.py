"""The CPU's kernels for inference, against their plain twins."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pointscene_core.models.doctr.shape_fit import occupancy
from pointscene_core.models.layers.dense import Dense, exact_product, fold_norms, pack_for_cpu
from pointscene_core.models.layers.sampling import draw
from pointscene_core.ops.backend import use_backend
from pointscene_core.ops.cpu import convolution, dense, masks
from pointscene_core.ops.sparse import build_pyramid, convolve_norm

needs_bfloat16 = pytest.mark.skipif(not dense.HAS_BFLOAT16, reason="needs a CPU with AVX-512's bfloat16 instructions")


@pytest.fixture(autouse=True)
def seeded_inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def twins(call):
    with use_backend("reference"):
        plain = call()
    return call(), plain


@pytest.mark.parametrize("width", [6, 16, 32])
def test_attention_within_masks(width):
    queries, keys, values = (2 * torch.randn(2, 3, count, width) for count in (70, 90, 90))
    allowed = (torch.rand(2, 70, 90) < 0.1) | torch.eye(70, 90, dtype=torch.bool)
    expected = F.scaled_dot_product_attention(queries, keys, values, allowed[:, None])
    torch.testing.assert_close(masks.attend_within(queries, keys, values, allowed), expected, atol=1e-4, rtol=1e-4)


def test_occupancy_products_and_draws():
    boxes = torch.cat([torch.randn(2, 9, 3), 0.5 + torch.rand(2, 9, 3), 3 * torch.randn(2, 9, 1)], -1)
    positions, inside = torch.randn(2, 200, 3), torch.rand(2, 9, 200) < 0.2
    assert torch.equal(*twins(lambda: occupancy(boxes, positions, inside)))
    a, b = torch.randn(1, 1, 30, 40), torch.randn(1, 1, 40, 7)
    torch.testing.assert_close(*twins(lambda: exact_product(a, b)))
    noise, weights = torch.rand(2, 500).round(decimals=2), torch.randint(3, (2, 500)).float()
    assert torch.equal(*twins(lambda: draw(noise, weights, 400)))


@needs_bfloat16
def test_packed_layers_and_attention_round_as_bfloat16_does():
    layer, features = Dense(48, 64), torch.randn(2, 9, 5, 48)
    fold_norms(layer)
    expected = layer(features), layer.pooled(features)
    pack_for_cpu(layer)
    assert layer.linear.packed
    torch.testing.assert_close((layer(features), layer.pooled(features)), expected, atol=0.02, rtol=0.01)
    parts = torch.randn(3, 1, 2, 40, 32)
    torch.testing.assert_close(
        dense.attend(*parts).float(), F.scaled_dot_product_attention(*parts), atol=0.02, rtol=0.01
    )


@needs_bfloat16
@pytest.mark.parametrize("outputs", [16, 48, 96])
def test_a_packed_convolution_is_exact_for_values_that_bfloat16_holds(outputs):
    points = torch.rand(1, 900, 3)
    around = build_pyramid(points, torch.ones(1, 900, dtype=torch.bool), 0.1, 2).within(0)
    features, weight = (
        t.bfloat16().float() for t in (torch.randn(around.table.shape[1], 32), torch.randn(27, 32, outputs))
    )
    norm, residual = nn.BatchNorm1d(outputs).eval(), torch.randn(len(features), outputs)
    with use_backend("reference"):
        expected = convolve_norm(features, weight, around, norm, residual, True)
    found = convolution.PackedKernel(weight)(features, around, norm, residual, True)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)
