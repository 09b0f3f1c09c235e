"""Fit the table of `pointscene_core/prepare/level/upright.py` to simulated rooms, and print it."""

import argparse
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from pointscene_core.data.simulator import Simulator
from pointscene_core.prepare.level.axes import axes_about, main_axis
from pointscene_core.prepare.level.patches import find_patches
from pointscene_core.prepare.level.upright import height_profiles

DECAY = 0.02  # on the sum of the squared weights
STYLES = (None, "headset", None, "coarse_mesh", None, "phone")  # scans with a ceiling are the hard ones


def variants(room: np.ndarray, other: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """A room whole, as a low robot or a short scan sees it, and as part of a larger building."""
    middle, turn = np.median(room, axis=0), random.normal(size=2)
    low = room[room[:, 2] < random.uniform(1.2, 2.3)]
    half = room[(room - middle)[:, :2] @ turn > 0]
    above = other - np.median(other, axis=0) * (1, 1, 0) + (*middle[:2], max(room[:, 2].max(), 2.4) + 0.25)
    beside = other + np.array([room[:, 0].max() - other[:, 0].min(), 0, 0])
    larger = np.concatenate([room, above if random.random() < 0.5 else beside])
    return [
        cloud.astype(np.float64)
        for cloud in (room, low if random.random() < 0.5 else half, larger)
        if len(cloud) > 2000
    ]


def profiles_of(room: Callable[[int], np.ndarray], count: int) -> np.ndarray:
    """[clouds, 6 directions, kinds, bands], the right direction being row 2."""
    random, profiles, previous = np.random.default_rng(0), [], room(count)
    for seed in range(count):
        points = room(seed)
        for cloud in variants(points, previous, random):
            patches = find_patches(cloud, cloud[0], 1.0)
            profiles.append(height_profiles(patches.turned(axes_about(patches, main_axis(patches, np.eye(3)[2])))))
        previous = points
    return np.array(profiles)


def fit(profiles: np.ndarray) -> np.ndarray:
    """Softmax regression over the six directions."""
    features = profiles.reshape(len(profiles), 6, -1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = log_softmax(features @ weights, axis=1)
        gradient = np.einsum("nd,ndf->f", np.exp(chances), features) - features[:, 2].sum(0)
        return DECAY * weights @ weights - chances[:, 2].sum(), gradient + 2 * DECAY * weights

    return minimize(loss, np.zeros(features.shape[2]), jac=True, method="L-BFGS-B").x.reshape(profiles.shape[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=1500)
    simulator, count = Simulator(), parser.parse_args().rooms
    profiles = profiles_of(lambda seed: simulator.room(seed, STYLES[seed % len(STYLES)]).points, count)
    weights = fit(profiles)
    print(*(f"    [{', '.join(f'{round(10 * weight):3d}' for weight in row)}]," for row in weights), sep="\n")
    print(f"right on {np.mean((profiles * weights).sum((2, 3)).argmax(1) == 2):.1%} of {len(profiles)} clouds")


if __name__ == "__main__":
    main()
