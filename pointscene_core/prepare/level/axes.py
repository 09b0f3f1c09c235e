"""A building's own axes, from the normals of its patches: floors lie across one, and walls stand along it."""

import numpy as np

from pointscene_core.geometry.points import spread_rows
from pointscene_core.prepare.level.patches import Patches

PARALLEL = np.cos(np.radians(15))
SQUARE = np.sin(np.radians(15))
MAX_TILT = np.radians(35)  # from a given axis: the promised 30 degrees, and the noise of a normal
_YAW_BINS = 45


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The cross product of `a` and `b` [..., 3], without `np.cross`'s slow handling of axes."""
    return a.take((1, 2, 0), -1) * b.take((2, 0, 1), -1) - a.take((2, 0, 1), -1) * b.take((1, 2, 0), -1)


def main_axis(patches: Patches, near: np.ndarray | None = None) -> np.ndarray:
    """The direction [3] that most surfaces lie across or stand along, within `MAX_TILT` of `near` if that is given."""
    flat = np.flatnonzero(patches.flat)
    voters = flat[spread_rows(len(flat), 400)]
    normals = patches.normals[voters]
    # The cross products stand in for a floor that was never seen.
    few = normals[spread_rows(len(voters), 24)]
    crossed = cross(few, few[::-1])
    lengths = np.linalg.norm(crossed, axis=1, keepdims=True)
    guesses = np.concatenate([normals, (crossed / (lengths + 1e-12))[lengths[:, 0] > 0.5]])
    if near is not None:
        guesses = np.concatenate([near[None], guesses[np.abs(guesses @ near) > np.cos(MAX_TILT)]])
    guesses = guesses[spread_rows(len(guesses), 48)]
    cosines = np.abs(guesses @ normals.T)
    support = np.maximum(1 - cosines / SQUARE, 0) + 1.5 * np.maximum((cosines - PARALLEL) / (1 - PARALLEL), 0)
    axis = refine_axis(patches, guesses[(support @ patches.areas[voters]).argmax()])
    return -axis if near is not None and axis @ near < 0 else axis


def refine_axis(patches: Patches, axis: np.ndarray) -> np.ndarray:
    """The least-squares axis of the patches that nearly lie across, or stand along, `axis`."""
    for _ in range(2):
        cosines = np.abs(patches.normals @ axis)
        standing = np.maximum(1 - (cosines / SQUARE) ** 2, 0)
        lying = np.maximum((cosines - PARALLEL) / (1 - PARALLEL), 0)
        cost = (patches.normals.T * (patches.areas * (standing - lying))) @ patches.normals
        refined = np.linalg.eigh(cost - 0.1 * np.outer(axis, axis))[1][:, 0]  # the last term holds a lone wall's roll
        axis = refined * np.copysign(1, refined @ axis)
    return axis


def axes_about(patches: Patches, axis: np.ndarray) -> np.ndarray:
    """Right-handed axes [3, 3], as rows: z is `axis`, and x and y follow the main walls."""
    cosines = patches.normals @ axis
    across = patches.normals - cosines[:, None] * axis
    weights = patches.areas * np.maximum(1 - (cosines / SQUARE) ** 2, 0) * patches.flat
    # Angles count from one of the walls, so that the histogram's bins turn with the cloud.
    x = across[weights.argmax()] if weights.any() else cross(axis, np.eye(3)[np.abs(axis).argmin()])
    x = x / np.linalg.norm(x)
    y = cross(axis, x)
    phases = 4 * np.arctan2(across @ y, across @ x)  # walls at right angles share a phase
    bins = np.rint(phases * (_YAW_BINS / (2 * np.pi))).astype(np.int64) % _YAW_BINS
    votes = np.bincount(bins, weights, _YAW_BINS)
    votes = np.convolve(np.concatenate([votes[-2:], votes, votes[:2]]), (1, 2, 3, 2, 1), "valid")
    phase = votes.argmax() * 2 * np.pi / _YAW_BINS
    for _ in range(2):
        turns = (phases - phase) / (2 * np.pi)
        offsets = (turns - np.rint(turns)) * 2 * np.pi
        near = weights * np.maximum(1 - (offsets / 0.7) ** 2, 0)
        phase += near @ offsets / (near.sum() + 1e-9)
    cos, sin = np.cos(phase / 4), np.sin(phase / 4)
    return np.array([cos * x + sin * y, cos * y - sin * x, axis])
