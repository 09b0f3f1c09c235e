"""DOCTR's matchers and losses against values worked out by hand from its Eqs. 6 to 8.

The room has a unit cube of class 0 at the origin, and one of class 1 three metres along x.
"""

from dataclasses import replace
from math import log, pi

import pytest
import torch

from pointscene_core.models.doctr.config import PRESETS
from pointscene_core.models.doctr.heads import DoctrOutput
from pointscene_core.models.doctr.loss import PaperLoss
from pointscene_core.models.doctr.matcher import (
    Comparison,
    Match,
    compare,
    mask_losses,
    match_one_to_one,
    match_with_spares,
    matching_costs,
)
from pointscene_core.models.doctr.queries import Seeding
from pointscene_core.models.doctr.seeded_loss import SeededLoss
from pointscene_core.models.doctr.sites import Keys
from pointscene_core.ops.sparse import build_pyramid

PAPER = replace(PRESETS["paper"], shape_latent=1)
COMPACT = replace(PRESETS["compact"], shape_latent=1, levels=(0,), keys=(6,))
LN2, LN3, LN4 = log(2), log(3), log(4)
CODES = torch.tensor([[[0.5, -3], [torch.nan] * 2], [[-1.0, 0], [torch.nan] * 2]])  # plain and mirrored; one unknown


def cube(x):
    return [x, 0, 0, 1, 1, 1, 0]


def staged(values):
    """[Q, ...] as one stage of one room."""
    return torch.tensor([[values]], dtype=torch.float32)


def queries(chances, **fields):
    """With all else zero, a query's box is a unit cube at the origin, and its IoU score is 1/2."""
    count = len(chances)
    zeros = {"anchors": 3, "boxes": 25, "shapes": 2, "mask_weights": 1}
    given = {name: torch.zeros(1, 1, count, size) for name, size in zeros.items()}
    given |= {"ious": torch.zeros(1, 1, count), "codes": torch.zeros(1, count, 1), "seeding": None}
    return DoctrOutput(classes=staged(chances).log(), **{"mask_features": None} | given | fields)


def compared(places, dice, bce=None):
    return Comparison(staged([cube(x) for x in places]), staged(bce or [[0, 0]] * len(dice)), staged(dice))


def values(losses):
    return {name: value.item() for name, value in losses.items()}


@pytest.fixture
def room(one_room):
    return one_room([cube(0), cube(3)], [0, 1], instances=[0, 1, -1], shapes=[0, 1])


@pytest.fixture
def pyramid():
    """A site for each of the room's three points."""
    points = torch.tensor([[[0.5, 0.5, 0.5], [1.5, 0.5, 0.5], [2.5, 0.5, 0.5]]])
    return build_pyramid(points, torch.ones(1, 3, dtype=torch.bool), 1.0, 2)


def test_the_mask_losses_of_eq_7():
    features = torch.tensor([[[LN3], [LN3], [0], [-LN3]]])  # the chances 3/4, 3/4, 1/2 and 1/4
    truth = torch.tensor([[[1.0, 0], [0, 0], [1, 0], [0, 1]]])
    bce, dice = mask_losses(torch.ones(1, 1, 1), features, truth)
    assert bce.flatten().tolist() == pytest.approx([(2 * log(4 / 3) + LN4 + LN2) / 4, (3 * LN4 + LN2) / 4])
    assert dice.flatten().tolist() == pytest.approx([1 - (2.5 + 1) / (2.25 + 2 + 1), 1 - (0.5 + 1) / (2.25 + 1 + 1)])


def test_each_stages_masks_are_compared_with_each_object_through_the_points_sites(room, pyramid):
    features = torch.zeros(3, 2)
    features[pyramid.site_of_point[0]] = 30 * torch.tensor([[1.0, -1], [-1, 1], [-1, -1]])
    weights = torch.stack([torch.eye(2), torch.eye(2).flip(0)])[:, None]  # the second stage swaps the two queries
    boxes = {"boxes": torch.zeros(2, 1, 2, 25), "anchors": torch.zeros(2, 1, 2, 3)}
    output = queries([[1, 1, 1]] * 2, mask_features=features, mask_weights=weights, **boxes)
    pairs = compare(COMPACT, output, pyramid, room)
    torch.testing.assert_close(pairs.dice, (1 - weights) * 2 / 3)
    torch.testing.assert_close(pairs.bce, (1 - weights) * 30 * 2 / 3)


def test_eq_6_weighs_dice_by_5_and_giou_and_class_by_2(room):
    classes, pairs = staged([[0.5, 0.3, 0.2]]).log(), compared([0.5], dice=[[0.2, 0.9]], bce=[[0.1, 0.7]])
    giou = [1 / 3, 0 - (3.5 - 2) / 3.5]
    hybrid = [5 * 0.2 - 2 * giou[0] - 2 * 0.5, 5 * 0.9 - 2 * giou[1] - 2 * 0.3]
    plain = [5 * 0.1 + 2 * 0.2 - 2 * 0.5, 5 * 0.7 + 2 * 0.9 - 2 * 0.3]
    assert matching_costs(True, classes, pairs, room).flatten().tolist() == pytest.approx(hybrid, abs=1e-5)
    assert matching_costs(False, classes, pairs, room).flatten().tolist() == pytest.approx(plain, abs=1e-5)


def test_matching_is_one_to_one_at_the_least_total_cost(room):
    pairs = compared([9, 9, 9], dice=[[0.1, 0.2], [0.15, 0.9], [0.8, 0.8]])  # a greedy choice gives the first object 0
    match = match_one_to_one(PAPER, queries([[1, 1, 1]] * 3), pairs, None, room)
    assert (match.rows.tolist(), match.weights.tolist()) == ([[[1, 0, -1]]], [[[1, 1, 0]]])


@pytest.mark.parametrize(("hybrid", "rows"), [(True, [-1, 0]), (False, [0, -1])])
def test_hybrid_matching_prefers_a_right_box_to_a_slightly_better_mask(one_room, hybrid, rows):
    room = one_room([cube(0), cube(3)], [0, -1], instances=[0])
    pairs = compared([3, 0], dice=[[0.1, 0], [0.2, 0]])
    match = match_one_to_one(replace(PAPER, hybrid_matching=hybrid), queries([[1, 1, 1]] * 2), pairs, None, room)
    assert match.rows.flatten().tolist() == rows


def seeding(pyramid, chosen):
    """Key k is point k, and votes for a unit cube at the origin, of any class alike."""
    keys = Keys(pyramid.site_of_point, torch.ones(1, 3, dtype=torch.bool))
    return Seeding(keys, torch.zeros(1, 3, 3), torch.zeros(1, 3, 3), torch.zeros(1, 3, 25), torch.tensor([chosen]))


def test_an_object_prefers_a_query_seeded_on_it_and_its_spare_queries_learn_it_too(room, pyramid):
    output = queries([[1, 1, 1]] * 4, seeding=seeding(pyramid, chosen=[0, 0, 2, 1]))
    pairs = compared([9] * 4, dice=[[0.3, 1], [0.4, 1], [0.2, 1], [1, 0]])
    match = match_with_spares(COMPACT, output, pairs, pyramid, room)
    assert (match.won.flatten().tolist(), match.rows.flatten().tolist()) == ([1, 0, 0, 1], [0, 0, -1, 1])
    assert match.weights.flatten().tolist() == pytest.approx([1, 0.2, 0, 1])
    assert match.key_owners.tolist() == [[0, 1, -1]]


def first_wins():
    rows = torch.tensor([[[0, -1]]])
    return Match(rows >= 0, rows, (rows >= 0).float())


def test_eqs_7_and_8_are_plain_sums_to_which_an_unmatched_query_adds_only_its_class(room):
    raw = torch.zeros(1, 1, 2, 25)
    raw[..., 0], raw[..., 15], raw[..., 24] = 0.5, 0.6, 2  # the centre's x, the residual angle and the log height
    output = queries([[0.5, 0.25, 0.25]] * 2, boxes=raw, ious=staged([LN3, 9]))
    pairs = compared([0.5, 7], dice=[[0.2, 9], [9, 9]], bce=[[0.1, 9], [9, 9]])
    assert values(PaperLoss(PAPER, CODES)(output, pairs, first_wins(), room)) == pytest.approx(
        {
            "class": (LN2 + 0.1 * LN4) / 1.1,
            "mask": 0.1,
            "dice": 0.2,
            "box": 0.5**2 / 2 + (2 - 0.5) + log(12) + 0.6**2 / 2,
            "giou": 1 - 1 / 3,
            "iou": log(4 / 3) / 3 + LN4 * 2 / 3,
            "shape": (0.5**2 / 2 + (3 - 0.5)) / 2,
        },
        abs=1e-5,
    )


@pytest.mark.parametrize(
    ("labelled", "term", "value"),
    [
        ({"shapes": [0], "mirrored": True}, "shape", (0.5 + 0) / 2),
        ({"shapes": [1]}, "shape", 0),
        ({"shapes": [-1]}, "shape", 0),
        ({"has_masks": False}, "dice", 0),
        ({"has_fronts": True}, "box", log(14)),
        ({"has_fronts": False}, "box", log(14 / 4)),
    ],
)
def test_a_term_asks_only_for_what_is_labelled(one_room, labelled, term, value):
    room = one_room([[0, 0, 0, 1, 1, 1, pi]], [0], instances=[0], **labelled)
    raw = torch.zeros(1, 1, 2, 25)
    raw[..., 3] = LN3  # 3/14 for the opposite front, and 1/14 for each other bin
    output, pairs = queries([[1, 1, 1]] * 2, boxes=raw), compared([0, 0], dice=[[1, 1]] * 2)
    assert PaperLoss(PAPER, CODES)(output, pairs, first_wins(), room)[term].item() == pytest.approx(value, abs=1e-5)


def test_the_seeded_losses(room, pyramid):
    output = queries([[0.5, 0.25, 0.25]] * 2, seeding=seeding(pyramid, chosen=[0, 0]))
    pairs = compared([0, 0.5], dice=[[0.2, 9], [0.8, 9]], bce=[[0.1, 9], [0.7, 9]])
    spare = Match(first_wins().won, torch.tensor([[[0, 0]]]), staged([1, 0.2]), torch.tensor([[0, 1, -1]]))
    assert values(SeededLoss(COMPACT, CODES)(output, pairs, spare, room)) == pytest.approx(
        {
            "class": 6 * (LN2 + LN4) / 2,
            "kind": log(3 / 2),
            "mask": 5 * (0.1 + 0.2 * 0.7) / 1.2,
            "dice": 2 * (0.2 + 0.2 * 0.8) / 1.2,
            "box": 0.4 * log(12),
            "giou": 0.2 * (1 - 1 / 3) / 1.2,
            "iou": LN2,
            "shape": 3 * (0.5**2 / 2 + (3 - 0.5)) / 2,
            "shape_fit": 0.5**2,
            "site_class": 2 * LN3,
            "site_box": 0.4 * log(12) + 1.5 * (3 - 0.025) / 2,
        },
        abs=1e-4,
    )
