"""The parameters of the node `scene_parser`."""

from dataclasses import dataclass, replace

from pointscene_core.options import MIN_SCORE, ROBOT_RANGES, Robot
from pointscene_ros.parameters import described


def _of_robot(name: str, description: str) -> float:
    return described(getattr(Robot, name), description, ROBOT_RANGES[name])


@dataclass(frozen=True)
class LoadSettings:
    """Read when the node is configured."""

    model: str = described("both", "The networks to run: both, pq or doctr")
    device: str = described("auto", "auto, cpu, cuda or cuda:N")
    ops: str = described("auto", "The operators' back end: auto, reference or upstream")
    weights: str = described("", "A folder of weights in place of the shipped ones")
    memory: str = described("", "A folder in which the scene is kept, and taken up again after a restart")
    autostart: bool = described(True, "Configure and activate without a lifecycle manager")


@dataclass(frozen=True)
class CloudSettings:
    """Read for each cloud. A change also applies to the last one."""

    min_score: float = described(MIN_SCORE, "The lowest score of an object that is published", (0.0, 1.0))
    up: str = described("z", "The output frame's up axis, to within 30 degrees: x, y, z, -x, -y, -z or auto")
    units: str = described("m", "The cloud's units: m, cm, mm, ft, in or the metres in one. Output is in metres")
    distance_field: str = described("", "The field of signed distances, if the cloud holds the voxels of a TSDF")
    target_frame: str = described("", "Transform clouds into this frame through TF. Empty keeps their own")
    tf_timeout: float = described(1.0, "Seconds to wait for a cloud's transform", (0.0, 10.0))
    storey: int = described(-1, "The floor plan's storey from 0; -1 is the robot's, or else the largest", (-1, 99))
    robot_frame: str = described("base_link", "The frame whose place in TF gives the robot's storey and first tile")
    robot_height: float = _of_robot("robot_height", "Metres over the ground up to which things block the floor plan")
    step_height: float = _of_robot("step_height", "The highest step, in metres, that does not block the floor plan")
    max_slope: float = _of_robot("max_slope", "The steepest slope, in degrees, that does not block the floor plan")
    resolution: float = described(0.05, "The side of a cell of the floor plan, in metres", (0.01, 1.0))
    stale_after: float = described(10.0, "Warn after this many seconds without a cloud; 0 never warns", (0.0, 86400.0))
    refine_after: float = described(3.0, "Refine the scene after this many idle seconds; 0 never", (0.0, 86400.0))

    @property
    def outcome(self) -> "CloudSettings":
        """Itself, but for what only says how long to wait."""
        return replace(self, tf_timeout=0.0, stale_after=0.0, refine_after=0.0)

    @property
    def robot(self) -> Robot:
        return Robot(self.robot_height, self.step_height, self.max_slope)
