"""What the training loop needs from a network."""

from pathlib import Path
from typing import Protocol

from torch import Tensor, nn


class Task(Protocol):
    """A network with its data and losses.

    On a GPU the loop records `losses` as one CUDA graph and replays it. So `losses` keeps every shape fixed, never
    reads a device value on the host and never copies from the host; whatever changes from step to step reaches it
    through tensors that `prepare` overwrites in place. Both draw random numbers from PyTorch, which the loop seeds.
    """

    @property
    def network(self) -> nn.Module: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    def prepare(self, progress: float) -> None:
        """Choose the next batch. `progress` runs from 0 to 1 over the run."""
        ...

    def losses(self) -> dict[str, Tensor]:
        """Weighted scalar losses of the prepared batch. The loop calls this under autocast, and minimises their sum."""
        ...

    def validate(self) -> dict[str, float]:
        """Scores on held-out data, if the run has any."""
        ...

    def save(self, folder: Path) -> None:
        """Write the network's weights."""
        ...
