"""Seeded draws of single values."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from pointscene_core.data.furniture import kit

T = TypeVar("T")


class Dice(kit.Dice):
    """The furniture's dice with more distributions, and a NumPy generator in `arrays`."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.arrays = np.random.default_rng(self.getrandbits(128))

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def scale(self, low: float, high: float) -> float:
        """A log-uniform value."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def count(self, mean: float) -> int:
        return int(self.arrays.poisson(mean))

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]
