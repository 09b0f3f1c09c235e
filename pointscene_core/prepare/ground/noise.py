"""How noisy a storey's floor is, part by part: a wing that was scanned worse must keep its ground."""

import numpy as np
from scipy import ndimage

SQUARE = 12  # cells along a square
_LEAST_FACETS = 20  # that show a square's noise or height
_NOISIER, _LEAST_NOISE = 1.5, 0.006  # times the storey's noise, and metres, from which a square has its own
_RAISED = 0.015  # metres over the floor beside it, from which a rough part is a thing: rubble, or a slatted deck


def floor_noise(places: np.ndarray, owners: np.ndarray, heights: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """The noise [C] in metres of the cells in the rows and columns `places` [C, 2].

    The facets near the floor lie in the cells `owners` [F], at `heights` [F], with the deviations `spreads` [F]. The
    storey's noise is their median. A square's is their lower quartile, since clutter roughens only some cells.
    """
    if not len(spreads):
        return np.zeros(len(places))
    shape, usual = tuple(places.max(0) // SQUARE + 1), float(np.median(spreads))
    of_cell = np.ravel_multi_index(tuple(places.T // SQUARE), shape)
    squares = of_cell[owners]
    counts, sums = (np.bincount(squares, weights, np.prod(shape)) for weights in (None, heights))
    quartiles = spreads[np.lexsort((spreads, squares)).take(counts.cumsum() - counts + counts // 4, mode="clip")]
    is_noisy = (counts >= _LEAST_FACETS) & (quartiles > max(_NOISIER * usual, _LEAST_NOISE))
    if is_noisy.any():
        is_noisy &= ~_is_raised(*(each.reshape(shape) for each in (is_noisy, counts, sums))).ravel()
    return np.where(is_noisy, quartiles, usual)[of_cell]


def _is_raised(is_noisy: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Which squares belong to a noisy part that stands over the floor around it. `sums` are of `counts` heights."""
    around = np.ones((3, 3))
    beside, total = (ndimage.convolve(each * ~is_noisy, around, mode="constant") for each in (counts, sums))
    parts, number = ndimage.label(is_noisy, around)
    rim = is_noisy & (beside >= _LEAST_FACETS)
    rises = sums[rim] / counts[rim] - total[rim] / beside[rim]
    return (np.bincount(parts[rim], rises - _RAISED, number + 1) > 0)[parts]
