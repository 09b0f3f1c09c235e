"""Seeded draws of single values."""

import math
import random
from collections.abc import Mapping
from functools import cached_property
from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Dice(random.Random):
    """Scalar draws, which `random` makes ten times faster than NumPy."""

    def __call__(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *options: T) -> T:
        return options[int(self.random() * len(options))]

    def noise(self, *shape: int) -> np.ndarray:
        """Uniform in [-1, 1]."""
        return np.frombuffer(self.randbytes(math.prod(shape)), np.int8).reshape(shape) / 128

    @cached_property
    def arrays(self) -> np.random.Generator:
        return np.random.default_rng(self.getrandbits(128))

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def scale(self, low: float, high: float) -> float:
        """A log-uniform value."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def count(self, mean: float) -> int:
        return int(self.arrays.poisson(mean))

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]
