"""How much successive scenes flicker. It reads `Scene`s and their messages alike."""

from collections import Counter
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment


def numbers(value):
    return (
        value if isinstance(value, np.ndarray) else np.array([getattr(value, n) for n in "xyzw" if hasattr(value, n)])
    )


def flicker(scenes):
    """Counts of ids, of those that come or go, and of objects whose label or front changes."""
    counts = Counter()
    for before, after in pairwise(scenes):
        for kind in ("objects", "walls"):
            old, new = ({part.id for part in getattr(scene, kind)} for scene in (before, after))
            counts.update({kind: len(old), f"{kind} blink": len(old ^ new)})
        for a, b in ((a, b) for a in before.objects for b in after.objects if a.id == b.id):
            is_swung = abs(numbers(a.rotation) @ numbers(b.rotation)) < np.cos(np.pi / 8)
            counts["objects turn"] += int(a.label != b.label or is_swung)
    return counts


def assert_steady(counts):
    rates = {
        name: 100 * counts[name] / counts[name.split()[0]] for name in ("objects blink", "walls blink", "objects turn")
    }
    print("of 100 ids in each cloud:", rates, counts)
    assert rates["objects blink"] <= 0.3 and rates["walls blink"] <= 0.3 and rates["objects turn"] <= 0.1


def agreement(first, second):
    """F1 between two lists of objects, by class and by centres within 30 cm."""
    close = np.zeros((len(first), len(second)), bool)
    for i, a in enumerate(first):
        for j, b in enumerate(second):
            is_alike = a.label == b.label or {a.label, b.label} == {"table", "desk"}
            close[i, j] = is_alike and np.linalg.norm(numbers(a.center) - numbers(b.center)) < 0.3
    return 200 * close[linear_sum_assignment(close, maximize=True)].sum() / max(len(first) + len(second), 1)
