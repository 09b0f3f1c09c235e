"""A batch of one room, for cases that are worked out by hand."""

import pytest
import torch

from pointscene_core.models.layers.batch import Batch


@pytest.fixture
def one_room():
    def make(boxes, labels, instances, walls=((0, 0, 4, 0, 0, 2.5),), shapes=None, **flags):
        """A label of -1 is padding. `flags` replace `has_masks`, `has_walls`, `has_fronts` or `mirrored`."""
        flags = {"has_masks": True, "has_walls": True, "has_fronts": True, "mirrored": False} | flags
        return Batch(
            points=torch.zeros(1, len(instances), 3),
            valid=torch.ones(1, len(instances), dtype=torch.bool),
            instances=torch.tensor([instances]),
            segments=None,
            boxes=torch.tensor([boxes], dtype=torch.float32),
            labels=torch.tensor([labels]),
            shapes=torch.tensor([shapes or [-1] * len(labels)]),
            walls=torch.tensor([walls], dtype=torch.float32),
            wall_valid=torch.ones(1, len(walls), dtype=torch.bool),
            **{name: torch.tensor([value]) for name, value in flags.items()},
        )

    return make
