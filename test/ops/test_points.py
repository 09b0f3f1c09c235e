"""Point operators and assignment, against their plain twins."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from pointscene_core.errors import InputError
from pointscene_core.ops import backend
from pointscene_core.ops.assignment import assign
from pointscene_core.ops.backend import use_backend
from pointscene_core.ops.points import ball_query, farthest_points, group, interpolate, norm_relu, norm_relu_max

CUDA = torch.cuda.is_available()
needs_cuda = pytest.mark.skipif(not CUDA, reason="needs a CUDA device")


def cloud(batch, size, seed=0, steps=64):
    """Points on a lattice: distances are exact in float32 however they are summed, and ties are common."""
    torch.manual_seed(seed)
    return torch.randint(-2 * steps, 2 * steps, (batch, size, 3)) / steps * torch.tensor([1, 1, 0.25])


def plainly(operator, *arguments):
    with use_backend("reference"):
        return operator(*arguments)


def total_cost(cost, chosen):
    return (cost.double().gather(2, chosen.clamp(min=0)[..., None])[..., 0] * (chosen >= 0)).sum(1)


def test_pointnet2s_conventions(device):
    xyz = torch.tensor([[[x, 0, 0] for x in (1, 0.01, 2, 5, 1.5)]], device=device)
    assert farthest_points(xyz, 5).tolist() == [[0, 3, 2, 4, 0]]
    centres = torch.tensor([[[x, 0, 0] for x in (2.0, 9.0)]], device=device)
    assert ball_query(xyz, centres, 1.0, 3).tolist() == [[[2, 4, 2], [0, 0, 0]]]
    features = torch.tensor([[[10.0], [99], [20], [99], [40]]], device=device)
    mixed = interpolate(features, xyz, centres[:, :1] - torch.tensor([0.75, 0, 0], device=device))
    assert mixed.item() == pytest.approx((10 * 3 + 40 * 3 + 20) / 7)


@pytest.mark.parametrize(("size", "count", "steps"), [(1000, 24, 64), (20, 30, 1), (1, 2, 64)])
def test_farthest_points(device, size, count, steps):
    xyz = cloud(2, size, steps=steps)
    assert torch.equal(farthest_points(xyz.to(device), count).cpu(), plainly(farthest_points, xyz, count))


@pytest.mark.parametrize("rounds", [0, 20])
def test_farthest_points_in_rounds(device, monkeypatch, rounds):
    if backend.family(torch.device(device)) != "gpu":
        pytest.skip("only the Triton kernels sample in rounds")
    sampling = backend.kernels("sampling", torch.device(device))
    for name, value in {"IN_REGISTERS": 0, "GROUPS": 2, "NOMINEES": 8, "_rounds": lambda *_: rounds}.items():
        monkeypatch.setattr(sampling, name, value)
    xyz = cloud(2, 61, steps=2)
    assert torch.equal(farthest_points(xyz.to(device), 14).cpu(), plainly(farthest_points, xyz, 14))


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize(("size", "steps"), [(8192, 64), (40_000, 64), (8192, 2)])
def test_farthest_points_at_full_size(size, steps):
    xyz = cloud(2, size, steps=steps).cuda()
    assert torch.equal(farthest_points(xyz, 2048), plainly(farthest_points, xyz, 2048))


@pytest.mark.parametrize(("radius", "k"), [(0.25, 16), (1.5, 40), (0.01, 4)])
def test_ball_query(device, radius, k):
    xyz = cloud(2, 1100)
    centres = torch.cat([xyz[:, -4:], cloud(2, 5, seed=1) * 2], 1)
    found = ball_query(xyz.to(device), centres.to(device), radius, k)
    assert torch.equal(found.cpu(), plainly(ball_query, xyz, centres, radius, k))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_broken_points_give_indices_in_range(device):
    xyz = cloud(1, 40).to(device)
    xyz[0, :6:2], xyz[0, 1] = torch.nan, torch.inf
    for index in farthest_points(xyz, 6), ball_query(xyz, xyz[:, :8], 0.5, 4):
        assert index.min() >= 0 and index.max() < 40
    assert interpolate(torch.ones_like(xyz), xyz, xyz)[0, 6:].isfinite().all()


@pytest.mark.parametrize(("channels", "dtype"), [(3, torch.float32), (48, torch.float16), (48, torch.bfloat16)])
def test_grouping_and_interpolation_with_their_gradients(device, channels, dtype):
    known, xyz = cloud(2, 45, steps=2), cloud(2, 21, seed=1, steps=2)
    features = torch.randn(2, 45, channels).to(dtype)
    tolerance = 1e-5 if dtype == torch.float32 else 4 * torch.finfo(dtype).eps
    for operator, arguments in (group, [torch.randint(45, (2, 9, 8))]), (interpolate, [known, xyz]):
        ours, twin = features.to(device, copy=True).requires_grad_(), features.float().clone().requires_grad_()
        result, expected = operator(ours, *(a.to(device) for a in arguments)), plainly(operator, twin, *arguments)
        slope = torch.randn_like(expected).to(dtype)
        result.backward(slope.to(device))
        expected.backward(slope.float())
        assert result.dtype == dtype
        assert_close(result.cpu().float(), expected, atol=tolerance, rtol=tolerance)
        assert_close(ours.grad.cpu().float(), twin.grad, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(("targets", "queries"), [(10, 10), (12, 200), (9, 5)])
def test_assignment_is_optimal(device, targets, queries):
    torch.manual_seed(targets)
    cost = torch.randn(5, targets, queries) + 3 * torch.randn(5, 1, queries)
    cost[1], cost[2] = cost[1].round(), 0
    counts = torch.tensor([targets, targets, 3, 0, 4])
    chosen = assign(cost.to(device), counts.to(device)).cpu()
    for row, count in zip(chosen.tolist(), counts.clamp(max=queries).tolist(), strict=True):
        assert len(set(row[:count]) - {-1}) == count and set(row[count:]) <= {-1}
    assert_close(total_cost(cost, chosen), total_cost(cost, plainly(assign, cost, counts)))


def test_assignment_survives_costs_that_are_not_finite(device):
    cost = torch.full((3, 3, 4), torch.nan, device=device)
    cost[1] = torch.inf
    cost[2, 0, 2], cost[2, 1, 0], cost[2, 2, 3] = 1, -torch.inf, 2
    chosen = assign(cost, torch.full((3,), 3, device=device)).tolist()
    assert all(len(set(row) - {-1}) == 3 for row in chosen) and chosen[2] == [2, 0, 3]


@pytest.mark.gpu
@needs_cuda
def test_a_captured_graph_replays_on_other_data():
    def step(xyz, cost, counts):
        features = xyz.clone().requires_grad_()
        centres = group(xyz, farthest_points(xyz, 256)[..., None])[:, :, 0]
        grouped = group(features, ball_query(xyz, centres, 0.25, 32))
        spread = interpolate(grouped.mean(2), centres, xyz[:, :1024])
        return spread.detach(), *torch.autograd.grad(spread.sum(), features), total_cost(cost, assign(cost, counts))

    def data(seed):
        return [t.cuda() for t in (cloud(2, 8192, seed), torch.rand(300, 64, 256), torch.randint(65, (300,)))]

    inputs, graph = data(0), torch.cuda.CUDAGraph()
    step(*inputs)
    with torch.cuda.graph(graph):
        outputs = step(*inputs)
    for seed in 1, 2:
        for buffer, fresh in zip(inputs, data(seed), strict=True):
            buffer.copy_(fresh)
        graph.replay()
        assert_close(outputs, plainly(step, *inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.gpu
@needs_cuda
def test_against_pointnet2_ops():
    pytest.importorskip("pointnet2_ops", reason="pointnet2_ops is not installed")

    def step(xyz):
        picks = farthest_points(xyz, 128)
        centres = group(xyz, picks[..., None])[:, :, 0]
        return picks, ball_query(xyz, centres, 0.5, 16), interpolate(centres, centres, xyz)

    torch.manual_seed(0)
    xyz = torch.randn(2, 5000, 3).cuda()
    with use_backend("upstream"):
        theirs = step(xyz)
    assert_close(step(xyz), theirs)


def test_too_few_points_are_refused():
    with pytest.raises(ValueError, match="N >= 1"):
        farthest_points(cloud(1, 0), 4)
    with pytest.raises(ValueError, match="N >= 3"):
        interpolate(cloud(1, 2), cloud(1, 2), cloud(1, 5))


def test_a_back_end_holds_for_one_block_of_one_thread():
    cpu = torch.device("cpu")
    with use_backend("reference"), ThreadPoolExecutor(1) as other:
        assert (backend.family(cpu), other.submit(backend.family, cpu).result()) == ("reference", "cpu")
    assert backend.family(cpu) == "cpu"


def test_missing_packages(monkeypatch):
    monkeypatch.setattr(backend, "installed", lambda package: False)
    for name, cause in ("upstream", "neither is installed"), ("fast", "choose from"):
        with pytest.raises(InputError, match=cause), use_backend(name):
            pass


@pytest.mark.acceptance
def test_the_cpu_path_leaves_triton_unimported():
    script = (
        "import sys, torch, pointscene_core.models.doctr.backbone, pointscene_core.ops.points as points\n"
        "points.farthest_points(torch.rand(1, 9, 3), 3)\n"
        "sys.exit('triton' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(("operator", "shape"), [(norm_relu, (300, 40)), (norm_relu_max, (50, 6, 40))])
def test_fused_norms_equal_pytorchs(device, operator, shape):
    torch.manual_seed(0)
    features, slope, gain = (torch.randn(size, device=device) for size in (shape, (shape[0], 40), 40))

    def trained():
        norm, leaf = torch.nn.BatchNorm1d(40).to(device), (2 * features + 1).requires_grad_()
        norm.weight.data.copy_(gain)
        result = operator(leaf, norm)
        result.backward(slope)
        return result, leaf.grad, norm.weight.grad, norm.bias.grad, norm.running_mean, norm.running_var

    assert_close(trained(), plainly(trained), atol=1e-4, rtol=1e-4)
