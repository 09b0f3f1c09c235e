"""The pyramid, sparse convolution and the U-Net, against dense layers, plain twins and MinkowskiEngine."""

import copy
import itertools

import pytest
import torch
from torch import nn
from torch.nn.functional import conv3d, conv_transpose3d
from torch.testing import assert_close

from pointscene_core.models.doctr.backbone import DEPTH, SparseUNet, UNetConfig
from pointscene_core.ops import backend
from pointscene_core.ops.backend import use_backend
from pointscene_core.ops.sparse import build_pyramid, convolve, convolve_norm, pool

CUDA = torch.cuda.is_available()
needs_cuda = pytest.mark.skipif(not CUDA, reason="needs a CUDA device")


SMALL = UNetConfig(in_channels=3, stem_kernel=3, stem_width=16, widths=(32,) * 8, blocks=(1,) * 8)


def rooms(size=60, seed=0, side=8):
    """Two rooms of points in a cube of `side` unit voxels around the origin, a tenth of them invalid."""
    torch.manual_seed(seed)
    return (torch.rand(2, size, 3) - 0.5) * side, torch.rand(2, size) > 0.1


def pyramid_on(device, capacities=None, size=60, stem_kernel=3):
    points, valid = rooms(size)
    with use_backend("reference"):
        return build_pyramid(points.to(device), valid.to(device), 1.0, 2, capacities, stem_kernel)


def sites_of(level):
    """(room, x, y, z) of each valid row."""
    room = torch.repeat_interleave(level.starts.diff())
    return torch.cat([room[:, None], level.coords[level.valid]], 1).cpu()


def assert_near(ours, expected, tolerance):
    """Relative to the whole tensor's size, which suits half precision."""
    ours, expected = ours.detach().cpu().float(), expected.detach().cpu().float()
    assert ours.shape == expected.shape and (ours - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize("capacities", [None, (70, 99, 20), (130, 99, 11)])
def test_the_pyramid_is_that_of_the_points_it_kept(device, capacities):
    points, valid = rooms()
    points[0, 0], points[0, 1], points[0, 2:5] = torch.nan, 1e30, points[0, 5]
    pyramid = build_pyramid(points.to(device), valid.to(device), 1.0, 3, capacities, stem_kernel=5)
    valid[0, :2] = False
    kept = pyramid.site_of_point.cpu() >= 0
    assert torch.equal(kept[0], valid[0]) and not (kept & ~valid).any()
    assert torch.equal(kept, valid) or any(level.valid.all() for level in pyramid.levels)
    assert capacities is None or tuple(len(level.valid) for level in pyramid.levels) == capacities

    expected = torch.cat([kept.nonzero()[:, :1], points[kept].floor().long()], 1)
    rows = pyramid.site_of_point.cpu()[kept]
    for level in pyramid.levels:
        sites = sites_of(level)
        expected[:, 1:] = expected[:, 1:] // level.stride * level.stride
        assert torch.equal(sites[rows], expected) and len(sites) == len(expected.unique(dim=0))
        assert (level.parent[~level.valid] == -1).all()
        rows = level.parent.cpu()[rows]
        row_of = {tuple(site): row for row, site in enumerate(sites.tolist())}
        for table, reach in [(level.neighbours, 1)] + [(pyramid.stem, 2)] * (level.stride == 1):
            steps = range(-reach * level.stride, reach * level.stride + 1, level.stride)
            for found, (dz, dy, dx) in zip(table.tolist(), itertools.product(steps, repeat=3), strict=True):
                wanted = [row_of.get((room, x + dx, y + dy, z + dz), -1) for room, x, y, z in row_of]
                assert found == wanted + [-1] * (len(found) - len(wanted))


@pytest.mark.parametrize("kind", ["kernel 1", "kernel 3", "kernel 5", "down", "up"])
def test_convolution_equals_a_dense_one(device, kind):
    pyramid = pyramid_on(device, (128, 99), stem_kernel=5)
    kernel = int(kind[-1]) if "kernel" in kind else 2
    kernel_map = pyramid.within(0, kernel) if kernel != 2 else getattr(pyramid, kind)(0)
    source, target = kernel_map.source, kernel_map.target
    features = torch.randn(len(source.valid), 3, requires_grad=True)
    weight = torch.randn(kernel**3, 3, 16, requires_grad=True)

    def cells(level):
        room, x, y, z = sites_of(level).T
        return room, *((axis + 4) // level.stride for axis in (z, y, x))

    grid = torch.zeros(2, *[8 // source.stride] * 3, 3).index_put(cells(source), features[source.valid.cpu()])
    grid, cube = grid.permute(0, 4, 1, 2, 3), weight.view(kernel, kernel, kernel, 3, 16).permute(4, 3, 0, 1, 2)
    if kind == "up":
        dense = conv_transpose3d(grid, cube.transpose(0, 1), stride=2)
    else:
        dense = conv3d(grid, cube, stride=target.stride, padding=(kernel - 1) // 2)
    expected = dense.permute(0, 2, 3, 4, 1)[cells(target)]
    slope = torch.randn_like(expected)
    gradients = torch.autograd.grad(expected, (features, weight), slope)
    for name in "auto", "reference":
        with use_backend(name):
            result = convolve(features.to(device), weight.to(device), kernel_map).cpu()
        assert not result[len(expected) :].any()
        assert_near(result[: len(expected)], expected, 1e-5)
        ours = torch.autograd.grad(result[: len(expected)], (features, weight), slope)
        assert_close(ours, gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("inputs", "outputs", "dtype"), [(48, 96, torch.float16), (80, 48, torch.bfloat16), (20, 35, torch.float32)]
)
@pytest.mark.parametrize("training", [True, False])
def test_fused_layer_equals_its_parts(device, inputs, outputs, dtype, training):
    on_gpu = backend.family(torch.device(device)) == "gpu"
    if dtype == torch.bfloat16 and on_gpu and not CUDA:
        pytest.skip("Triton's interpreter cannot multiply bfloat16")
    size = 60 if on_gpu and not CUDA else 900
    kernel_map = pyramid_on(device, (2 * size, size + 80), size).up(0)
    valid = kernel_map.target.valid
    features, residual = (
        torch.randn(size + 80, inputs).to(device, dtype),
        torch.randn(2 * size, outputs).to(device, dtype),
    )
    features[~kernel_map.source.valid], residual[~valid] = torch.nan, torch.nan
    weight = (torch.randn(8, inputs, outputs) / inputs**0.5).to(device, dtype).float()
    norm = nn.BatchNorm1d(outputs, device=device).train(training)
    for values in norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var:
        values.uniform_(0.5, 1.5)
    twin, tolerance = copy.deepcopy(norm), max(1e-5, 2 * torch.finfo(dtype).eps)
    leaves = [leaf.requires_grad_() for leaf in (features, weight, residual)]

    with torch.set_grad_enabled(training):
        result = convolve_norm(features, weight, kernel_map, norm, residual)
        bare = convolve_norm(features, weight, kernel_map, copy.deepcopy(twin), relu=False)
    with use_backend("reference"):
        normalised = twin(convolve(features.float(), weight, kernel_map)[valid])
    expected = normalised + residual[valid]
    assert result.dtype == dtype and not result[~valid].any()
    assert_near(bare[valid], normalised, tolerance)
    assert_near(result[valid], expected.relu(), tolerance)
    assert_near(norm.running_mean, twin.running_mean, tolerance)
    assert_near(norm.running_var, twin.running_var, tolerance)
    if training:
        slope = torch.randn_like(result)
        ours = torch.autograd.grad(result, [*leaves, *norm.parameters()], slope)
        passed = (slope * (result > 0))[valid].float()  # rounding must not flip the twin's ReLU
        for a, b in zip(ours, torch.autograd.grad(expected, [*leaves, *twin.parameters()], passed), strict=True):
            assert_near(a, b, tolerance)


def test_a_broken_batch_leaves_the_running_statistics_alone(device):
    kernel_map, norm = pyramid_on(device).within(0, 1), nn.BatchNorm1d(16, device=device)
    features = torch.full((len(kernel_map.source.valid), 16), torch.nan, device=device)
    assert convolve_norm(features, torch.ones(1, 16, 16, device=device), kernel_map, norm).isnan().all()
    assert not norm.running_mean.any() and (norm.running_var == 1).all()


def test_pooling_averages_the_occupied_children(device):
    pyramid = pyramid_on(device, (128, 99))
    fine, features = pyramid.levels[0], torch.randn(128, 35, device=device)
    sums = features.new_zeros(99, 35).index_add(0, fine.parent[fine.valid], features[fine.valid])
    expected = sums / fine.parent[fine.valid].bincount(minlength=99).clamp(min=1)[:, None]
    for name in "auto", "reference":
        with use_backend(name):
            assert_close(pool(features, pyramid, 0), expected)


@pytest.mark.parametrize("capacities", [None, (8,) * DEPTH])
@pytest.mark.parametrize("size", [0, 5])
def test_rooms_without_points_pass_through_the_unet(capacities, size):
    pyramid = build_pyramid(torch.zeros(2, size, 3), torch.zeros(2, size, dtype=torch.bool), 1.0, DEPTH, capacities)
    unet = SparseUNet(SMALL)
    maps = unet(torch.ones(len(pyramid.levels[0].valid), 3), pyramid)
    maps[0].sum().backward()
    assert not any(features.any() for features in maps) and not any(p.grad.any() for p in unet.parameters())


def test_threads_do_not_change_the_result(monkeypatch):
    def run():
        pyramid = build_pyramid(*rooms(4000, side=30), 1.0, 2)
        return convolve(pyramid.levels[0].coords.float(), torch.randn(27, 3, 16), pyramid.within(0))

    results = []
    for threads in 1, 3:
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(run())
    assert torch.equal(*results)


def test_features_that_do_not_fit_the_map_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        convolve(torch.zeros(3, 4), torch.zeros(27, 4, 4), pyramid_on("cpu").within(0))


def test_the_default_unet_is_res16unet34c():
    with torch.device("meta"):
        unet = SparseUNet(UNetConfig())
    assert sum(p.numel() for p in unet.parameters()) == 37_854_112 and unet.widths == (96, 96, 128, 256, 256)
    state = unet.state_dict()
    assert state["convtr5p8s2.kernel"].shape == (8, 256, 128) and "block4.5.norm2.bn.running_var" in state
    assert state["block5.0.downsample.0.kernel"].shape == (384, 256)


@pytest.mark.parametrize("oracle", ["reference", "upstream"])
def test_the_unet_follows_its_weights_and_ignores_padding(oracle):
    if oracle == "upstream":
        pytest.importorskip("MinkowskiEngine", reason="MinkowskiEngine is not installed")
    (points, valid), unet = rooms(400, side=20), SparseUNet(SMALL).eval()

    @torch.no_grad()
    def run(capacities):
        pyramid = build_pyramid(points, valid, 1.0, DEPTH, capacities)
        maps = unet(pyramid.levels[0].coords.float(), pyramid)
        return [features[level.valid] for features, level in zip(maps, pyramid.levels, strict=True)]

    for _ in range(2):
        with use_backend(oracle):
            expected = run(None)
        assert_close(run((800, 800, 500, 200, 20)), expected, atol=1e-4, rtol=1e-4)
        unet.bn0.bn.running_mean += 1


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize(("training", "dtype"), [(True, torch.bfloat16), (False, torch.float16)])
def test_a_captured_unet_replays_on_other_rooms(training, dtype):
    inputs, unet = [t.cuda() for t in rooms(5000, side=24)], SparseUNet(SMALL).cuda().train(training)

    def step(half=True):
        with torch.autocast("cuda", dtype, enabled=half), torch.set_grad_enabled(training):
            pyramid = build_pyramid(*inputs, 1.0, DEPTH, (10_000, 4000, 600, 200, 20))
            finest = unet(pyramid.levels[0].coords / 12, pyramid)[0]
        if not training:
            return (finest,)
        return finest.detach(), *torch.autograd.grad((finest[:, 0] * finest[:, 1]).float().sum(), unet.conv0p1s1.kernel)

    graph = torch.cuda.CUDAGraph()
    step()
    with torch.cuda.graph(graph):
        outputs = step()
    for seed, side in (1, 24), (2, 18):
        for buffer, fresh in zip(inputs, rooms(5000, seed, side), strict=True):
            buffer.copy_(fresh)
        graph.replay()
        assert_close(outputs, step())
        with use_backend("reference"):
            assert_near(outputs[0], step(half=False)[0], 0.05 if training else 0.005)
