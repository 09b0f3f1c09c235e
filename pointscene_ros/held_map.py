"""The latest cloud, which `scene_parser` keeps: a mapper may never send another."""

import time
from dataclasses import dataclass, field

import numpy as np
from builtin_interfaces.msg import Time as Stamp
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pointscene_core.errors import InputError, Setting
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.io.readers.pointcloud2 import decode
from pointscene_core.options import fixed_scale
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.limits import check_precision
from pointscene_ros.frames import Frames
from pointscene_ros.parser_settings import CloudSettings


@dataclass(eq=False)
class HeldMap:
    """`stamp` is the message's, or the time of its `arrival` if it has none. `awaits_tf` says that it needs a retry."""

    message: PointCloud2
    stamp: Stamp
    arrival: float = field(default_factory=time.perf_counter)
    awaits_tf: bool = False
    _moves: dict[str, Similarity] = field(default_factory=dict)  # to each target frame: TF forgets

    def header(self, settings: CloudSettings) -> Header:
        """That of its scene."""
        return Header(stamp=self.stamp, frame_id=settings.target_frame or self.message.header.frame_id)

    def is_placed(self, settings: CloudSettings, frames: Frames) -> bool:
        """Whether TF has by now got the transform that it awaits."""
        try:
            self._move(self.header(settings).frame_id, frames, 0.0)
        except InputError:
            return False
        return True

    def cloud(self, settings: CloudSettings, frames: Frames) -> RawCloud:
        """Its points in metres, in the frame of its scene."""
        frame = self.header(settings).frame_id
        if "optical" in frame and settings.up == "z":  # A room on its side would still be parsed.
            raise InputError(
                f"z points forward in {frame!r}, not up: set ",
                Setting("target_frame"),
                ", or ",
                Setting("up"),
                " to auto",
            )
        cloud, scale = decode(self.message, settings.distance_field or None), fixed_scale(settings.units)
        with np.errstate(all="ignore"):  # NaN and infinite points are dropped later.
            check_precision(cloud.points, scale)
            points = cloud.points if scale == 1 else cloud.points * np.float64(scale)
            if frame != self.message.header.frame_id:
                points = self._move(frame, frames, settings.tf_timeout).apply(points)
        return RawCloud(points, cloud.colors, cloud.distances)

    def _move(self, target: str, frames: Frames, timeout: float) -> Similarity:
        if target not in self._moves:
            self.awaits_tf = True
            self._moves[target] = frames.lookup_map(target, self.message.header, timeout)
        self.awaits_tf = False
        return self._moves[target]
