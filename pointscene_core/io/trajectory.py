"""Poses over time, for a robot that has odometry but no TF."""

import threading
from bisect import bisect_left
from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from pointscene_core.errors import InputError
from pointscene_core.geometry.similarity import Similarity

MAX_GAP = 0.5  # seconds between two poses that are still interpolated
REWIND = 1.0  # seconds: a message older than the last by more belongs to a new run, as when a bag starts again


def rigid_pose(position: np.ndarray, orientation: np.ndarray) -> Similarity:
    """From a `position` [3] and a quaternion [x, y, z, w]."""
    if not (np.isfinite(position).all() and 0.9 < np.linalg.norm(orientation) < 1.1):
        raise InputError("the pose is not valid: it needs a finite position and a unit quaternion")
    return Similarity(Rotation.from_quat(orientation).as_matrix(), position)


class Trajectory:
    """The latest poses, by their stamps in seconds. One thread may add while another asks."""

    def __init__(self, length: int = 2000) -> None:
        self._poses: deque[tuple[float, Similarity]] = deque(maxlen=length)
        self._grown = threading.Condition()

    def add(self, stamp: float, pose: Similarity) -> None:
        """A stamp that runs backwards, as when a bag starts again, drops the poses that it precedes."""
        with self._grown:
            while self._poses and self._poses[-1][0] >= stamp:
                self._poses.pop()
            self._poses.append((stamp, pose))
            self._grown.notify_all()

    def at(self, stamp: float, timeout: float = 0.0) -> Similarity:
        """The interpolated pose, after waiting up to `timeout` seconds for the odometry to get that far."""
        with self._grown:
            if not self._grown.wait_for(lambda: self._poses and self._poses[-1][0] >= stamp, timeout):
                raise InputError("no odometry as new as the depth image has arrived")
            index = bisect_left(self._poses, stamp, key=lambda entry: entry[0])
            (start, before), (end, after) = self._poses[max(index - 1, 0)], self._poses[index]
        if end == stamp:
            return after
        if not 0 < end - start <= MAX_GAP:
            raise InputError(f"the odometry has no poses within {MAX_GAP} s on both sides of the depth image")
        share = (stamp - start) / (end - start)
        turn = Slerp([0, 1], Rotation.from_matrix([before.rotation, after.rotation]))(share)
        return Similarity(turn.as_matrix(), before.translation + share * (after.translation - before.translation))
