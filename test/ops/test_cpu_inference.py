"""The CPU's kernels for inference, against their plain twins."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pointscene_core.models.doctr.decoding import Queries
from pointscene_core.models.doctr.shape_fit import occupancy
from pointscene_core.models.doctr.sites import KeyLevel
from pointscene_core.models.layers.dense import Dense, exact_product, fold_norms, pack_for_cpu
from pointscene_core.models.layers.sampling import draw
from pointscene_core.models.pq.backbone import SetAbstraction
from pointscene_core.models.pq.config import Abstraction
from pointscene_core.ops.backend import use_backend
from pointscene_core.ops.cpu import attention, convolution, dense
from pointscene_core.ops.cpu.threads import side_by_side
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
    found = attention.attend_within(queries, keys, values, allowed)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_what_queries_attend_to_sum_and_own():
    masks, weights = (torch.randint(-4, 5, (2, count, 12)) / 4 for count in (150, 20))  # their products are exact
    keys = KeyLevel(positions=torch.rand(2, 150, 3), masks=masks, valid=torch.rand(2, 150) < 0.8)
    masks[..., 0], weights[:, 0] = 1, -torch.eye(12)[0]  # the first query's mask is empty
    anchors = torch.rand(2, 20, 3)
    for reach in 0.0, 0.3:
        assert torch.equal(*twins(lambda reach=reach: keys.attended(weights, anchors, reach)))
    torch.testing.assert_close(*twins(lambda: keys.sums_inside(weights, 5)))
    queries, scores = Queries(*[None] * 5, masks[0], weights[0], torch.randint(-1, 150, (400,))), torch.rand(20)
    assert torch.equal(*twins(lambda: queries.owners(scores)))


def test_calls_side_by_side_share_the_threads_and_pass_on_errors():
    threads = torch.get_num_threads()
    assert side_by_side([torch.get_num_threads] * 2) == [max(threads // 2, 1)] * 2
    assert torch.get_num_threads() == threads
    with pytest.raises(ZeroDivisionError):
        side_by_side([int, lambda: 1 / 0])


def test_a_layer_with_frozen_norms_learns_as_the_plain_one_does():
    layer, features = Dense(8, 16), torch.randn(2, 9, 5, 8)
    layer(3 * features + 1)
    results = []
    for is_training in False, True:
        layer.train(is_training).norm.eval()
        with torch.enable_grad():
            outputs = layer(features), layer.pooled(features)
            results.append([*outputs, *torch.autograd.grad(sum(o.square().sum() for o in outputs), layer.parameters())])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_occupancy_products_and_draws():
    boxes = torch.cat([torch.randn(2, 9, 3), 0.5 + torch.rand(2, 9, 3), 3 * torch.randn(2, 9, 1)], -1)
    positions, inside = torch.randn(2, 200, 3), torch.rand(2, 9, 200) < 0.2
    assert torch.equal(*twins(lambda: occupancy(boxes, positions, inside)))
    a, b = torch.randn(1, 1, 30, 40), torch.randn(1, 1, 40, 7)
    torch.testing.assert_close(*twins(lambda: exact_product(a, b)))
    noise, weights = torch.rand(2, 500).round(decimals=2), torch.randint(3, (2, 500)).float()
    assert torch.equal(*twins(lambda: draw(noise, weights, 400)))


@needs_bfloat16
def test_packed_layers_round_as_bfloat16_does():
    layer, features = Dense(48, 64), torch.randn(2, 9, 5, 48)
    fold_norms(layer)
    expected = layer(features), layer.pooled(features)
    pack_for_cpu(layer)
    assert layer.linear.packed
    torch.testing.assert_close((layer(features), layer.pooled(features)), expected, atol=0.02, rtol=0.01)


@needs_bfloat16
@pytest.mark.parametrize(("queries", "keys", "width"), [(40, 40, 32), (1, 7, 16), (53, 301, 24)])
def test_attention_to_all_keys(queries, keys, width):
    parts = [torch.randn(2, 3, count, width) for count in (queries, keys, keys)]
    torch.testing.assert_close(attention.attend(*parts), F.scaled_dot_product_attention(*parts), atol=0.03, rtol=0.01)


@needs_bfloat16
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 3, 5), (7, 64, 33), (2500, 130, 200), (0, 32, 32)])
def test_a_packed_layer_of_any_size(rows, inputs, outputs):
    features, weight = (torch.randn(count, inputs).bfloat16().float() for count in (rows, outputs))
    bias = torch.randn(outputs)
    found = dense.PackedLinear(weight, bias)(features, relu=True)
    torch.testing.assert_close(found, F.linear(features, weight, bias).relu(), atol=1e-4, rtol=1e-4)


@needs_bfloat16
@pytest.mark.parametrize(("channels", "heights"), [(0, True), (64, False)])
def test_a_set_abstraction_in_one_pass(channels, heights):
    layer = SetAbstraction(Abstraction(50, 0.25, 16, (32, 32, 64)), channels, heights)
    xyz, features = torch.rand(2, 300, 3), torch.randn(2, 300, channels) if channels else None
    fold_norms(layer)
    expected = layer(xyz, features, xyz[:, :50])
    pack_for_cpu(layer)
    assert layer.packed
    torch.testing.assert_close(layer(xyz, features, xyz[:, :50]), expected, atol=0.01, rtol=0.01)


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
