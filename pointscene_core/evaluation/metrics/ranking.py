"""Ranking predictions against the truth: the part that box, mask and mesh scores share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pointscene_core.data.sample import Sample


@dataclass(frozen=True, eq=False)
class Comparison:
    """One room's K predictions against its L true objects.

    `class_scores` [K, C] has a column for each of `classes`, and 0 where a prediction is not entered for that class.
    `truths` [L] holds the true labels as text. `affinity` [K, L] is higher the better a pair agrees.
    """

    classes: tuple[str, ...]
    class_scores: np.ndarray
    truths: np.ndarray
    affinity: np.ndarray


@dataclass(frozen=True, eq=False)
class Ranking:
    """One class's predictions over all rooms, best first: `scores` [n], `hits` [n] bool, and the count of `truths`."""

    scores: np.ndarray
    hits: np.ndarray
    truths: int

    def average_precision(self, eleven_point: bool = False) -> float:
        """In percent: the area under the precision envelope, or the envelope's mean at recalls 0, 0.1, ... 1."""
        found = self.hits.cumsum()
        envelope = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
        if not eleven_point:
            return 100 * float(envelope[self.hits].sum()) / self.truths
        # The steps are VOC's own floats: 0.1 * 3 > 0.3, so a recall of exactly 0.3 does not reach the fourth.
        reached = np.searchsorted(found / self.truths, np.arange(11) * 0.1)
        return 100 * float(np.append(envelope, 0)[reached].mean())


def true_labels(sample: Sample) -> np.ndarray:
    """A sample's [K] labels as text, so that it can be compared with a network that has another class list."""
    return np.array(sample.classes, str)[sample.labels]


def best_class_only(class_scores: np.ndarray) -> np.ndarray:
    """[K, C] scores with each prediction entered for its likeliest class alone."""
    return class_scores * (np.arange(class_scores.shape[1]) == class_scores.argmax(1)[:, None])


def match(room: Comparison, label: str, threshold: float, skip_claimed: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The rows entered for a class, best first, and the true object that each claims, or -1.

    As in PASCAL VOC, a prediction looks at its closest truth only, and is wrong if a better-scored one has claimed
    that. With `skip_claimed` it takes the closest that is still free.
    """
    scores = room.class_scores[:, room.classes.index(label)]
    rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
    columns = np.flatnonzero(room.truths == label)
    affinity = room.affinity[np.ix_(rows, columns)]
    claimed = np.full(len(rows), -1)
    free = np.ones(len(columns), bool)
    for place in np.flatnonzero((affinity > threshold).any(1)):
        best = np.where(free | (not skip_claimed), affinity[place], -np.inf).argmax()
        if free[best] and affinity[place, best] > threshold:
            free[best] = False
            claimed[place] = columns[best]
    return rows, claimed


def rank(rooms: Sequence[Comparison], threshold: float, skip_claimed: bool = False) -> dict[str, Ranking]:
    """A ranking for each class of the predictions. A pair is right if its affinity exceeds `threshold`."""
    rankings = {}
    for column, label in enumerate(rooms[0].classes if rooms else ()):
        matches = [match(room, label, threshold, skip_claimed) for room in rooms]
        rankings[label] = pool(
            Ranking(room.class_scores[rows, column], claimed >= 0, int((room.truths == label).sum()))
            for room, (rows, claimed) in zip(rooms, matches, strict=True)
        )
    return rankings


def pool(rankings: Iterable[Ranking]) -> Ranking:
    """Several rankings as one."""
    parts = list(rankings)
    scores = np.concatenate([part.scores for part in parts])
    order = np.argsort(-scores, kind="stable")
    return Ranking(scores[order], np.concatenate([part.hits for part in parts])[order], sum(p.truths for p in parts))


def per_class(rankings: dict[str, Ranking], eleven_point: bool = False) -> dict[str, float]:
    """AP in percent for the classes that have a true object."""
    return {label: ranking.average_precision(eleven_point) for label, ranking in rankings.items() if ranking.truths}


def f1(right: int, predicted: int, true: int) -> float:
    """The harmonic mean of precision and recall, in percent; 0 if nothing is right."""
    return 200 * right / (predicted + true) if right else 0.0
