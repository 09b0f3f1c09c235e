"""A labelled room turned and mirrored. A network errs differently on each copy, so a score over several is steadier."""

from dataclasses import replace

import numpy as np

from pointscene_core.data.sample import Sample


def copy_of(sample: Sample, number: int) -> Sample:
    """Copy 0 is `sample`. The others have their points in another order; odd ones are mirrored, and lose their shapes.

    Turns are quarters, which keep axis-aligned labels true.
    """
    if not number:
        return sample
    hand, quarters = -1 if number % 2 else 1, number // 2
    plan = np.diag([1, hand]) @ np.linalg.matrix_power([[0, 1], [-1, 0]], quarters)
    order = np.random.default_rng(number).permutation(len(sample.points))

    def moved(rows: np.ndarray) -> np.ndarray:
        return np.concatenate([(rows[..., :2] @ plan).astype(rows.dtype), rows[..., 2:]], axis=-1)

    def moved_walls(rows: np.ndarray) -> np.ndarray:
        """A wall keeps its room on its left."""
        return np.column_stack([moved(rows[:, :4].reshape(-1, 2, 2))[:, ::hand].reshape(-1, 4), rows[:, 4:]])

    boxes = moved(sample.boxes)
    boxes[:, 6] = hand * boxes[:, 6] + quarters * np.pi / 2
    changes = {
        "instances": lambda values: values[order],
        "segments": lambda values: values[order],
        "walls": moved_walls,
        "openings": moved_walls,
        "horizontals": lambda quads: moved(quads)[:, ::hand],
        "room_corners": lambda corners: moved(corners)[::hand],
        "shapes": lambda shapes: shapes if hand > 0 else None,
    }
    labels = {name: change(old) for name, change in changes.items() if (old := getattr(sample, name)) is not None}
    return replace(sample, points=moved(sample.points[order]), boxes=boxes, **labels)
