"""The pieces that both networks share."""

import math

import numpy as np
import pytest
import torch

from pointscene_core.geometry.differentiable import iou_and_giou
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.models.layers.attention import Attention, attend_in_runs, rotary_turns
from pointscene_core.models.layers.box_coding import FootprintCoder, TemplateCoder
from pointscene_core.models.layers.dense import Linear, dense_stack, fold_norms
from pointscene_core.models.layers.sampling import draw, spread_over


def random_boxes(seed, count=60):
    rng = np.random.default_rng(seed)
    parts = rng.uniform(-1, 1, (count, 3)), rng.uniform(0.1, 2, (count, 3)), rng.uniform(-4, 4, (count, 1))
    boxes = np.hstack(parts).astype(np.float32)
    boxes[::3, 6] = rng.integers(4, size=len(boxes[::3])) * np.pi / 2  # parallel edges are the delicate case
    return torch.from_numpy(boxes)


@pytest.mark.parametrize("seed", range(3))
def test_differentiable_iou_equals_polygon_clipping(seed):
    boxes = random_boxes(seed)
    iou, giou = iou_and_giou(boxes[:, None], boxes[None])
    np.testing.assert_allclose(iou, box_iou(boxes.numpy(), boxes.numpy()), atol=2e-3)
    np.testing.assert_allclose(giou.diagonal(), 1, atol=1e-3)
    assert (giou <= iou + 1e-5).all() and (giou > -1).all()


def test_giou_gradient_is_right_and_stays_bounded():
    a, b = random_boxes(0).double()[1::3].requires_grad_(), random_boxes(1).double()[1::3]
    assert torch.autograd.gradcheck(lambda boxes: iou_and_giou(boxes, b)[1], a, atol=1e-4)
    aligned = random_boxes(2)
    nearly = (aligned + 1e-6 * torch.randn(aligned.shape, generator=torch.manual_seed(0))).requires_grad_()
    iou_and_giou(nearly, aligned)[1].sum().backward()
    assert nearly.grad.abs().max() < 100


@pytest.mark.parametrize("coder", [FootprintCoder(), TemplateCoder(3, 12)])
def test_minimising_a_coders_loss_decodes_to_the_box(coder):
    boxes, origins = random_boxes(3, 12), torch.ones(12, 3)
    raw = torch.zeros(12, sum(coder.parts), requires_grad=True)
    optimiser = torch.optim.Adam([raw], 0.05)
    for step in range(200):
        optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 200)
        optimiser.zero_grad()
        coder.loss(raw, origins, boxes, torch.arange(12) % 3, torch.tensor(True)).sum().backward()
        optimiser.step()
    decoded = coder.decode(raw.detach(), origins)
    np.testing.assert_allclose(decoded[:, :6], boxes[:, :6], atol=0.02)
    assert (decoded[:, 6] - boxes[:, 6]).cos().min() > 0.999


def test_without_a_front_half_a_turn_costs_nothing():
    coder, boxes = FootprintCoder(), random_boxes(4)
    raw = torch.randn(len(boxes), sum(coder.parts), generator=torch.manual_seed(0))
    turned = boxes + torch.tensor([0, 0, 0, 0, 0, 0, math.pi])

    def loss(target, has_front):
        return coder.loss(raw, boxes[:, :3], target, None, torch.tensor(has_front))

    torch.testing.assert_close(loss(boxes, False), loss(turned, False), atol=1e-4, rtol=0)
    assert not torch.allclose(loss(boxes, True), loss(turned, True), atol=1e-2)


def test_rotary_attention_does_not_depend_on_the_origin():
    torch.manual_seed(0)
    attention, state, where = Attention(64, 2, rotary=True), torch.randn(1, 9, 64), torch.randn(1, 9, 3)

    def attend(positions):
        turns = rotary_turns(positions)
        return attention(state, state, attention.remember(state, state, turns), turns)

    torch.testing.assert_close(attend(where), attend(where + 3), atol=1e-4, rtol=0)
    assert not torch.allclose(attend(where), attend(2 * where), atol=1e-2)


def test_attending_in_runs_is_attention():
    torch.manual_seed(0)
    queries, (keys, values) = torch.randn(2, 3, 5, 8), torch.randn(2, 2, 3, 96, 8)
    bias = torch.where(torch.rand(2, 1, 5, 96) < 0.5, 0, -torch.inf)
    expected = torch.nn.functional.scaled_dot_product_attention(queries, keys, values, bias)
    torch.testing.assert_close(attend_in_runs(queries, keys, values, bias), expected)


def test_the_linear_layers_gradients_are_pytorchs():
    torch.manual_seed(0)
    layer, features = Linear(16, 8), torch.randn(2, 30, 16, requires_grad=True)

    def gradients(forward):
        with torch.autocast("cpu", torch.bfloat16):
            loss = forward(layer, features).relu_().float().square().mean()
        return torch.autograd.grad(loss, [features, *layer.parameters()])

    torch.testing.assert_close(gradients(Linear.forward), gradients(torch.nn.Linear.forward), atol=2e-3, rtol=2e-2)


def test_folding_norms_changes_nothing():
    torch.manual_seed(0)
    layers, features = dense_stack([5, 8, 4]), 3 * torch.randn(2, 50, 5) + 1
    layers(features)
    before = layers.eval()(features)
    fold_norms(layers)
    torch.testing.assert_close(layers(features), before)


def test_drawing_prefers_weight_skips_zero_and_repeats_when_short():
    noise = torch.rand(1, 3000, generator=torch.manual_seed(0))
    weights = torch.tensor([1.0, 0.05, 0.0]).repeat(1000)[None]
    kinds = (draw(noise, weights, 500) % 3).flatten().bincount(minlength=3)
    assert kinds[0] > 10 * kinds[1] > 0 == kinds[2]
    assert draw(noise, weights, 4000).flatten().bincount().unique().tolist() == [0, 2]


def test_queries_spread_over_likely_positions_only():
    positions = 1 + torch.rand(1, 200, 3, generator=torch.manual_seed(0))
    chances = (torch.arange(200) % 4 == 0).float()[None]
    chosen = spread_over(positions, chances, 30)
    assert (chosen % 4 == 0).all() and len(chosen.unique()) == 30
