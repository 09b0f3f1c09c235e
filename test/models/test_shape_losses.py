"""The shape model's losses against values worked out by hand from BSP-Net's three phases."""

from dataclasses import replace
from math import exp, log

import pytest
import torch

from pointscene_core.models.shape.config import PRESETS
from pointscene_core.models.shape.trees import LearnedTree, PrismTree
from pointscene_core.training.shape_task import _divergence


def along_x(*places):
    return torch.tensor([[[x, 0.0, 0.0] for x in places]])


@pytest.mark.parametrize(
    ("progress", "occupancy", "tree", "overlap"),
    [
        (0.1, ((1 - 0.75) ** 2 + (1 - 0.45 - 0.22) ** 2 + (0.425 + 0.19) ** 2) / 3, 0.5 + 0.75 + 0.2, 0),
        (0.6, (0 + 0.1 + (1 - 0.2)) / 3, 0, 0),
        (0.95, (0 + 0.1 + (1 - 0.2)) / 3, 0, 0),
    ],
    ids=["continuous", "discrete", "overlap"],
)
def test_bsp_nets_phases(progress, occupancy, tree, overlap):
    """Two convexes, x <= 0 and x <= 0.1, with T = diag(0.5, 1.2) and W = (0.5, 0.25)."""
    network = LearnedTree(replace(PRESETS["paper"], planes=2, convexes=2))
    network.selection.data, network.union.data = torch.tensor([[0.5, 0], [0, 1.2]]), torch.tensor([0.5, 0.25])
    planes = torch.tensor([[[1.0, 0, 0, 0], [1, 0, 0, -0.1]]])
    losses = network.losses(planes, along_x(-0.1, 0.2, 0.3), torch.tensor([[1.0, 1, 0]]), torch.tensor(progress))
    assert [loss.item() for loss in losses.values()] == pytest.approx([occupancy, tree, overlap])


@pytest.mark.parametrize(("progress", "overlap"), [(0.6, 0), (0.95, -0.004 / 4)])
def test_the_last_phase_pushes_convexes_off_the_solid_points_that_they_share(progress, overlap):
    network = LearnedTree(replace(PRESETS["paper"], planes=2, convexes=2))
    network.selection.data = torch.eye(2)
    planes = torch.tensor([[[1.0, 0, 0, 0], [1, 0, 0, -0.1]]])
    losses = network.losses(planes, along_x(0.004, 0.105), torch.ones(1, 2), torch.tensor(progress))
    assert losses["overlap"].item() == pytest.approx(overlap)


def test_a_prism_is_drawn_to_a_solid_point_outside_it():
    network = PrismTree(replace(PRESETS["compact"], planes=5, convexes=1))
    losses = network.losses(torch.tensor([[[1.0, 0, 0, 0]] * 5]), along_x(0.1), torch.ones(1, 1), torch.tensor(0.0))
    assert losses["guidance"].item() == pytest.approx(0.3 * 0.1)
    assert losses["occupancy"].item() == pytest.approx(2 * log(1 + log(1 + exp(30 * 0.1)) / 2))


def test_the_divergence_from_the_unit_normal():
    divergence = _divergence(torch.tensor([0, 2.0, 0]), torch.tensor([0, 0, log(4)]))
    assert divergence.tolist() == pytest.approx([0, 2, (4 - 1 - log(4)) / 2])
