"""PQ-Transformer's matchers and losses against values worked out by hand from its equations and appendix.

The room has a wall along +x from the origin, 4 m long and 2.5 m high, a cabinet before it and a door in it.
"""

from dataclasses import replace
from math import exp, log, pi, sqrt

import pytest
import torch

from pointscene_core.models.layers.box_coding import FootprintCoder, TemplateCoder
from pointscene_core.models.pq.config import PRESETS
from pointscene_core.models.pq.guided_loss import GuidedLoss
from pointscene_core.models.pq.heads import PQOutput, Predictions
from pointscene_core.models.pq.loss import PaperLoss
from pointscene_core.models.pq.matcher import Match, Matches, match_by_centre, match_by_surface
from pointscene_core.models.pq.proposals import Seeds

CABINET, DOOR = [2, 0.5, 0.5, 1, 1, 1, 0], [0.5, 0, 1, 1, 0.1, 2, 0]
WALL_CENTRE, TRUE_QUAD = [2, 0, 1.25], [0, 0, 0, 0, 1, 0, 4, 2.5]
SOLID = torch.tensor([True, False])
LN2, LN3, LN4 = log(2), log(3), log(4)  # the logits [0, LN3] are the chances 1/4 and 3/4


def rows(values):
    return torch.tensor([values], dtype=torch.float32)


def seeds(positions=((0, 0, 0),) * 3, votes=((0, 0, 0),) * 3):
    """Seed k is point k. Its logits are all zero."""
    count = len(positions)
    return Seeds(torch.arange(count)[None], rows(positions), None, rows(votes), None, torch.zeros(1, count, 4))


def predicted(origins, geometry=None, stages=1):
    """Proposal k comes from seed k, and gives 3/4 to being positive and to the second class."""
    logits = rows([[0, LN3]] * len(origins)).expand(stages, -1, -1, -1)
    geometry = geometry and rows(geometry).expand(stages, -1, -1, -1)
    return Predictions(torch.arange(len(origins))[None], rows(origins), logits, geometry, logits)


def template_box(offset=(0, 0, 0), turn=0, residual=(0, 0, 0)):
    """One heading bin; 3/4 for the first size class; the same residual for both classes."""
    return [*offset, 0, turn, LN3, 0, *residual, *residual]


def matched(*targets, ignored=()):
    return Match(torch.tensor([targets]), torch.tensor([[k not in ignored for k in range(len(targets))]]))


@pytest.fixture
def room(one_room):
    return one_room([CABINET, DOOR], [0, 1], instances=[0, 1, -1])


def paper_losses(room, output, matches, **changes):
    config = replace(PRESETS["paper"], **{"layers": 0} | changes)
    return {
        name: value.item()
        for name, value in PaperLoss(config, TemplateCoder(2, 1), SOLID)(output, matches, room).items()
    }


def test_a_proposal_is_positive_within_30_cm_of_a_centre_and_negative_past_60(room):
    away = [0.29, 0.31, 0.59, 0.61]
    objects = predicted([*([2 + d, 0.5, 0.5] for d in away), DOOR[:3]])
    quads = predicted([[2, 0, 1.25 + d] for d in away])
    found = match_by_centre(PQOutput(seeds(), objects, quads), room)
    assert found.objects.rows.tolist() == [[0, -1, -1, -1, 1]]
    assert found.objects.known.tolist() == [[True, False, False, True, True]]
    assert found.quads.rows.tolist() == [[0, -1, -1, -1]]
    assert found.quads.known.tolist() == [[True, False, False, True]]


def test_padding_and_missing_labels_teach_nothing(one_room):
    room = one_room([CABINET, DOOR], [0, -1], instances=[-1] * 3, has_walls=False)
    output = PQOutput(seeds(), predicted([DOOR[:3]]), predicted([[9, 9, 1]]))
    for match in (match_by_centre, match_by_surface):
        found = match(output, room)
        assert found.objects.rows.item() == -1 and not found.quads.known.item()


def test_a_guided_proposal_takes_what_its_seed_lies_on(room, one_room):
    lying = seeds(positions=[[3.9, 0.14, 2.4], [3.9, 0.16, 2.4], [4.2, 0, 1]])
    output = PQOutput(lying, predicted([[9, 9, 9], CABINET[:3], CABINET[:3]]), predicted([[9, 9, 9]] * 3))
    found = match_by_surface(output, room)
    assert (found.objects.rows.tolist(), found.quads.rows.tolist()) == ([[0, 1, -1]], [[0, -1, -1]])
    assert found.objects.known.all() and found.quads.known.all()
    unmasked = one_room([CABINET, DOOR], [0, 1], instances=[-1] * 3, has_masks=False)
    assert match_by_surface(output, unmasked).objects.rows.tolist() == [[-1, 0, 0]]


def test_eq_10_is_the_l1_error_of_the_votes_of_seeds_on_objects(room):
    output = PQOutput(seeds(votes=[[2.1, 0.3, 0.5], [0.5, 0, 1.5], [7, 7, 7]]), None, None)
    assert paper_losses(room, output, Matches(None, None)) == pytest.approx({"vote": 10 * (0.1 + 0.2 + 0.5) / 2})


def test_eqs_15_and_17_for_a_positive_a_negative_and_an_ignored_proposal(room):
    wrong = template_box(offset=(0.2, 0, 3), turn=0.4, residual=(0.5, 0, -0.1))
    output = PQOutput(seeds(), predicted([CABINET[:3]] * 3, [wrong] * 3), None)
    losses = paper_losses(room, output, Matches(matched(0, -1, -1, ignored=[2]), None))
    centre, turn, size = 0.2**2 / 2 + (3 - 0.5), 0.4**2 / 2, 0.5**2 / 2 + 0.1**2 / 2
    assert losses["objectness"] == pytest.approx(10 * 0.9 * 0.5 * (0.8 * log(4 / 3) + 0.2 * LN4) / 2)
    assert losses["box"] == pytest.approx(10 * 0.9 * (centre + turn + 0.1 * log(4 / 3) + size))
    assert losses["class"] == pytest.approx(10 * 0.9 * 0.1 * LN4)


def test_eq_17_with_twelve_heading_bins_and_a_template():
    coder = TemplateCoder(1, 12)
    coder.templates[0] = torch.tensor([2, 1, 1])
    truth = torch.tensor([0, 0, 0, 3, 1, 1, 36 * pi / 180])  # bin 1 and 0.4 half bins; 1.5 times the template's length
    loss = coder.loss(torch.zeros(31), torch.zeros(3), truth, torch.tensor(0), torch.tensor(True))
    assert loss.item() == pytest.approx(0.1 * log(12) + 0.4**2 / 2 + 0.5**2 / 2)


def test_eq_16_for_a_positive_a_negative_and_an_ignored_quad(room):
    wrong = [0.4, 0, 0, 3, 4, 0, 2, 2.2]  # its normal has a cosine of 0.8 with the wall's
    output = PQOutput(seeds(), None, predicted([WALL_CENTRE] * 3, [wrong] * 3))
    losses = paper_losses(room, output, Matches(None, matched(0, -1, -1, ignored=[2])))
    assert losses["quadness"] == pytest.approx(10 * 0.1 * 0.5 * (0.6 * log(4 / 3) + 0.4 * LN4) / 2)
    assert losses["quad"] == pytest.approx(10 * 0.1 * (0.4**2 / 2 + (1 - 0.8) + (2 - 0.5) + 0.3**2 / 2))


@pytest.mark.parametrize(
    ("proposal", "intermediate", "counted"),
    [(True, True, [1, 2, 4]), (False, True, [2, 4]), (True, False, [1, 4]), (False, False, [4])],
)
def test_eq_9_averages_over_all_stages_those_that_table_iv_keeps(room, proposal, intermediate, counted):
    quads = predicted([WALL_CENTRE], [TRUE_QUAD], stages=3)
    geometry = quads.geometry.clone()
    geometry[:, 0, 0, 0] = torch.tensor([1, 2, 4]) + 0.5  # these losses of the centre
    output = PQOutput(seeds(), None, replace(quads, geometry=geometry))
    switches = {"layers": 2, "proposal_loss": proposal, "intermediate_loss": intermediate}
    losses = paper_losses(room, output, Matches(None, matched(0)), **switches)
    assert losses["quad"] == pytest.approx(10 * 0.1 * sum(counted) / 3)


def test_eq_14_counts_positive_solid_boxes_against_positive_quads(room):
    through, clear = template_box(offset=(0, -0.2, 0)), template_box(offset=(0, 1, 0))  # two corners, 0.2 m each
    output = PQOutput(
        seeds(),
        predicted([CABINET[:3]] * 4, [through, clear, through, through]),
        predicted([WALL_CENTRE] * 2, [TRUE_QUAD] * 2),
    )
    matches = Matches(matched(0, 0, 1, -1), matched(0, -1))  # the third is a door, and the fourth no object
    assert paper_losses(room, output, matches)["physical"] == pytest.approx(10 * 0.18 * (0.4 + 0) / 2)


def test_the_guided_losses(room):
    shifted = [0.5] + [0] * 24  # a unit cube, half off the cabinet: an IoU and a GIoU of 1/3
    exact, slid = [0] * 25, [0.5, *TRUE_QUAD[1:]]
    output = PQOutput(
        seeds(votes=[CABINET[:3], DOOR[:3], [7, 7, 7]]),
        predicted([CABINET[:3]] * 3, [shifted, exact, exact]),
        predicted([WALL_CENTRE] * 2, [slid, TRUE_QUAD]),
    )
    loss = GuidedLoss(replace(PRESETS["compact"], layers=0), FootprintCoder(), SOLID)
    losses = {
        name: value.item() for name, value in loss(output, Matches(matched(0, 0, -1), matched(0, -1)), room).items()
    }

    def score_loss(fit):
        return fit * log(4 / 3) + (1 - fit) * LN4

    assert losses == pytest.approx(
        {
            "vote": 0,
            "seed_class": 2 * LN3,
            "seed_wall": LN2,
            "objectness": 4 * (score_loss((1 / 3 - 0.1) / 0.55) + score_loss(1) + score_loss(0)) / 3,
            "box": 0.4 * log(12) + (1.5 * (0.5 - 0.025) + (1 - 1 / 3)) / 2,
            "class": 1.5 * LN4,
            "quadness": 2 * (score_loss(0.5 + 0.5 * exp(-1)) + score_loss(0)) / 2,
            "quad": 0.7 * (0.5 - 0.025),
            "physical": 0,
        },
        abs=1e-4,
    )


def test_guided_proposals_on_one_object_share_its_weight(room):
    output = PQOutput(seeds(), predicted([CABINET[:3]] * 3, [[0] * 25] * 3), None)
    loss = GuidedLoss(replace(PRESETS["compact"], layers=0), FootprintCoder(), SOLID)
    mean = (sqrt(2) * LN4 + log(4 / 3)) / (sqrt(2) + 1)  # two proposals weigh the root of two
    assert loss(output, Matches(matched(0, 0, 1), None), room)["class"].item() == pytest.approx(1.5 * mean)
