"""Each recipe in config/training/ablations changes what its row of the paper's table changes, and nothing else.

What a network does is observed from outside, never read from its configuration, so a switch that is ignored fails.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from pointscene_core.data.sample import write_sample
from pointscene_core.data.simulator import Simulator
from pointscene_core.models.doctr.detector import DoctrDetector
from pointscene_core.training.recipe import read_recipe
from pointscene_core.training.run import make_task

CPU = torch.device("cpu")
RECIPES = Path(__file__).parents[2] / "config" / "training"
TINY = yaml.safe_load(Path(__file__).with_name("tiny_networks.yaml").read_text())
PUBLISHED = {
    "pq": {
        "object stages taught": [0, 1, 2],
        "quad stages taught": [0, 1, 2],
        "physical loss": True,
        "attention": True,
        "one set of proposals": False,
    },
    "doctr": {
        "cross-attentions": 2,
        "classes read geometry": False,
        "boxes are matched": True,
        "boxes are refined": True,
    },
}


def taught(*stages):
    return {"object stages taught": list(stages), "quad stages taught": list(stages)}


ENTANGLED = {"cross-attentions": 1, "classes read geometry": True}
CHANGES = {
    "pq_paper": {},
    "pq_table3_no_physical_loss": {"physical loss": False},
    "pq_table4_last_layer": taught(2),
    "pq_table4_no_intermediate_loss": taught(0, 2),
    "pq_table4_no_proposal_loss": taught(1, 2),
    "pq_table5_no_transformer": taught(0) | {"attention": False},
    "pq_table6_one_proposal": {"one set of proposals": True},
    "pq_table6_single_layout": {"object stages taught": [], "physical loss": False},
    "pq_table6_single_objects": {"quad stages taught": [], "physical loss": False},
    "doctr_paper": {},
    "doctr_table3_baseline": ENTANGLED | {"boxes are matched": False, "boxes are refined": False},
    "doctr_table3_hybrid_matching": ENTANGLED | {"boxes are refined": False},
    "doctr_table3_sgdq": {"boxes are matched": False, "boxes are refined": False},
    "doctr_table3_no_refinement": {"boxes are refined": False},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, simulator = tmp_path_factory.mktemp("rooms"), Simulator(split="test")
    room = next(room for seed in range(100) if len((room := simulator.room(seed)).boxes) >= 6)
    write_sample(replace(room, shapes=None), folder)
    return folder


def observe_pq(task, folder):
    def learns(layer):
        return layer.weight.grad is not None and bool(layer.weight.grad.any())

    network, losses = task.network, task.losses()
    sum(losses.values()).backward()
    output = network(torch.rand(2, 1024, 3))
    both = output.objects and output.quads
    return {
        "object stages taught": [k for k, head in enumerate(network.object_heads) if learns(head.score)],
        "quad stages taught": [k for k, head in enumerate(network.quad_heads) if learns(head.score)],
        "physical loss": "physical" in losses,
        "attention": learns(network.project_keys),
        "one set of proposals": bool(both) and output.objects.origins.equal(output.quads.origins),
    }


def observe_doctr(task, folder):
    def class_loss():
        torch.manual_seed(0)
        return task.losses()["class"].item()

    before = class_loss()
    task.pool.fields["boxes"][..., :2] *= -1  # which the classes' loss can feel only through the matching
    state = torch.rand(2 * task.network.config.width, requires_grad=True)
    task.network.heads.predict(state)[0].sum().backward()
    return {
        "cross-attentions": len(task.network.refinements[0].across),
        "classes read geometry": bool(state.grad.chunk(2)[1].any()),
        "boxes are matched": class_loss() != before,
        "boxes are refined": refines(task, folder),
    }


@torch.no_grad()
def refines(task, folder):
    """Whether a network whose masks hold a whole unit cube, and whose boxes are 5% too large, finds the cube's size."""
    heads = task.network.heads
    for layer, bias in ((task.network.mask_features, 1), (heads.mask_head[-1], 1), (heads.box_head[-1], 0)):
        layer.weight.zero_()
        layer.bias.fill_(bias)
    heads.box_head[-1].bias[18:25] = np.log(1.05)
    task.save(folder)
    detector, cube = DoctrDetector(folder, CPU), np.random.default_rng(0).random((2000, 3), np.float32)
    sizes = np.concatenate([find(cube).boxes[:, 3:6] for find in (detector.detect, detector.detect_raw)])
    (size,) = np.unique(sizes.round(2))
    return size == 1


@pytest.mark.parametrize(
    "path", [*sorted(RECIPES.glob("ablations/*")), *(RECIPES / f"{n}_paper.yaml" for n in TINY)], ids=lambda p: p.stem
)
def test_a_recipe_changes_what_its_table_changes(path, data, tmp_path):
    name = path.stem.split("_")[0]
    rooms = {"sources": [{"path": str(data)}], "points": 2048, "objects": 16}
    recipe = read_recipe(path, {"data": rooms, "batch": 2}, on_gpu=False)
    published = read_recipe(RECIPES / f"{name}_paper.yaml", {"data": rooms, "batch": 2}, on_gpu=False)
    assert replace(recipe, network={}) == published
    torch.manual_seed(0)
    task, _ = make_task(name, replace(recipe, network=TINY[name] | recipe.network), tmp_path, CPU)
    observed = {"pq": observe_pq, "doctr": observe_doctr}[name](task, tmp_path)
    assert observed == PUBLISHED[name] | CHANGES[path.stem]
