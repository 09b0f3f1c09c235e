from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointscene_core.errors import InputError
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.io.fusion import DepthFusion, DepthImage, decode_depth
from pointscene_core.io.trajectory import Trajectory, rigid_pose

INTRINSICS = np.array([[100.0, 0, 79.5], [0, 100, 59.5], [0, 0, 1]])


@pytest.fixture
def fusion_of():
    pytest.importorskip("open3d", reason="depth fusion needs the extra `fuse`", exc_type=ImportError)
    return DepthFusion


def plane(distance, slope=0.0):
    """What the camera sees of the plane z = distance + slope * x in its own frame."""
    x = (np.arange(160) - 79.5) / 100
    return DepthImage(np.tile(distance / (1 - slope * x), (120, 1)).astype(np.float32), INTRINSICS)


def test_a_slanted_wall_lands_where_it_stands_even_at_survey_coordinates(fusion_of):
    camera = Similarity(Rotation.from_euler("zyx", [0.7, 0.2, -1.4]).as_matrix(), np.array([5e5, 4e6, 30.3]))
    fusion = fusion_of(megabytes=16)
    fusion.integrate(plane(2.0, 0.5), camera)
    x, _, z = camera.inverse().apply(fusion.surface().points).T
    assert len(x) > 5000
    assert abs(np.mean(z - 2.0 - 0.5 * x)) < 0.002
    assert np.abs(z - 2.0 - 0.5 * x).max() < 0.03


def test_a_wall_through_voxel_centres_is_a_surface(fusion_of):
    fusion = fusion_of(voxel_size=0.0625, megabytes=8)
    fusion.integrate(plane(2.0), Similarity())
    assert set(fusion.surface().points[:, 2].round(6)) == {2.0}


def test_what_the_camera_sees_through_is_removed(fusion_of):
    fusion = fusion_of(megabytes=16)
    for _ in range(40):
        fusion.integrate(plane(1.0), Similarity())
    for _ in range(15):
        fusion.integrate(plane(2.0), Similarity())
    assert fusion.surface().points[:, 2] == pytest.approx(2.0, abs=0.01)


def test_a_full_map_forgets_what_is_farthest(fusion_of):
    fusion = fusion_of(megabytes=2)
    for step in range(30):
        fusion.integrate(plane(1.5 + step % 2 * 0.1), Similarity(translation=np.array([4.0 * step, 0, 0])))
        assert fusion.fill <= 1
    x, _, z = fusion.surface().points.T
    assert fusion.fill == 1
    assert x.min() > 80
    assert z[x > 114] == pytest.approx(1.6, abs=0.01)  # No trace of what the slots held before.


def test_images_without_usable_depth_and_a_reset_leave_an_empty_map(fusion_of):
    fusion = fusion_of(max_depth=3.0, megabytes=8)
    for distance in (0.0, 9.0):
        fusion.integrate(plane(distance), Similarity())
    assert len(fusion.surface().points) == len(fusion.voxels().points) == 0
    fusion.integrate(plane(1.0), Similarity())
    assert len(fusion.surface().points)
    fusion.reset()
    assert len(fusion.surface().points) == 0


def messages(pixels, encoding, padding=0, **info):
    height, width = pixels.shape
    data = b"".join(row.tobytes() + b"\xff" * padding for row in pixels)
    size = {"height": height, "width": width}
    big = pixels.dtype.byteorder == ">"
    image = SimpleNamespace(encoding=encoding, is_bigendian=big, step=len(data) // height, data=data, **size)
    whole = {"binning_x": 0, "binning_y": 0, "roi": SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0)}
    return image, SimpleNamespace(**{"k": INTRINSICS.ravel(), "p": np.zeros(12), **whole, **size, **info})


@pytest.mark.parametrize(("left", "top", "width", "height"), [(0, 0, 0, 0), (40, 20, 81, 60)])
def test_a_binned_and_cropped_image_has_the_rays_of_the_sensors_pixels(left, top, width, height):
    sensor = np.indices((120, 160))[::-1, top:, left:][:, : height or None : 4, : width // 2 * 2 or None : 2]
    window = SimpleNamespace(x_offset=left, y_offset=top, width=width, height=height)
    info = {"width": 160, "height": 120, "binning_x": 2, "binning_y": 4, "roi": window}
    image = decode_depth(*messages(np.ones(sensor.shape[1:], "u2"), "16UC1", **info))
    for u, v in (0, 0), (30, 11):
        ray = np.linalg.solve(INTRINSICS, [*sensor[:, v, u], 1])
        assert np.linalg.solve(image.intrinsics, [u, v, 1]) == pytest.approx(ray)


def test_a_camera_info_that_is_already_of_the_binned_size_is_not_scaled_again():
    image = decode_depth(*messages(np.ones((60, 80), "u2"), "16UC1", binning_x=2, binning_y=2))
    assert image.intrinsics == pytest.approx(INTRINSICS)


@pytest.mark.parametrize(
    ("pixels", "encoding"),
    [
        (np.array([[1500, 0], [0, 250]], "<u2"), "16UC1"),
        (np.array([[1500, 0], [0, 250]], ">u2"), "mono16"),
        (np.array([[1.5, np.nan], [np.inf, 0.25]], "<f4"), "32FC1"),
    ],
)
def test_depth_is_in_metres_and_zero_where_unknown(pixels, encoding):
    image = decode_depth(*messages(pixels, encoding, padding=3))
    assert image.depth == pytest.approx(np.array([[1.5, 0], [0, 0.25]]))
    assert np.array_equal(image.intrinsics, INTRINSICS)


@pytest.mark.parametrize(
    ("encoding", "info", "cause"),
    [
        ("rgb8", {}, "encoding is 'rgb8'"),
        ("32FC1", {}, "truncated"),
        ("16UC1", {"width": 640}, "camera info is for 640"),
        ("16UC1", {"k": np.zeros(9)}, "not calibrated"),
    ],
)
def test_an_unusable_image_is_refused_with_the_cause(encoding, info, cause):
    with pytest.raises(InputError, match=cause):
        decode_depth(*messages(np.ones((2, 2), "u2"), encoding, **info))


def pose(x, yaw):
    return rigid_pose(np.array([x, 0.0, 0.0]), Rotation.from_euler("z", yaw).as_quat())


def test_a_trajectory_interpolates_but_never_guesses():
    trajectory = Trajectory()
    for stamp, x, yaw in [(1.0, 0, 0.0), (1.2, 2, 0.4), (5.0, 9, 0.0)]:
        trajectory.add(stamp, pose(x, yaw))
    assert trajectory.at(1.05).translation == pytest.approx([0.5, 0, 0])
    assert trajectory.at(1.05).rotation == pytest.approx(pose(0, 0.1).rotation)
    assert trajectory.at(1.0).translation[0] == 0
    for stamp in (0.5, 3.0, 6.0):
        with pytest.raises(InputError, match="odometry"):
            trajectory.at(stamp)


def test_a_rewind_drops_the_later_poses():
    trajectory = Trajectory()
    for stamp in (1.0, 1.1, 0.2):
        trajectory.add(stamp, pose(stamp, 0))
    with pytest.raises(InputError, match="no odometry as new"):
        trajectory.at(1.0)


def test_an_unset_quaternion_is_no_pose():
    with pytest.raises(InputError, match="unit quaternion"):
        rigid_pose(np.zeros(3), np.zeros(4))
