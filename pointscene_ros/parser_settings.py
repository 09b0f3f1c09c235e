"""The parameters of the node `scene_parser`."""

from dataclasses import dataclass

from pointscene_core.options import MIN_SCORE
from pointscene_ros.parameters import described


@dataclass(frozen=True)
class LoadSettings:
    """Read when the node is configured."""

    model: str = described("both", "The networks to run: both, pq or doctr")
    device: str = described("auto", "auto, cpu, cuda or cuda:N")
    ops: str = described("auto", "The operators' back end: auto, reference or upstream")
    weights: str = described("", "A folder of weights in place of the shipped ones")
    autostart: bool = described(True, "Configure and activate without a lifecycle manager")


@dataclass(frozen=True)
class CloudSettings:
    """Read for each cloud."""

    min_score: float = described(MIN_SCORE, "The lowest score of an object that is published", (0.0, 1.0))
    up: str = described("z", "The output frame's up axis, to within 30 degrees: x, y, z, -x, -y, -z or auto")
    units: str = described("m", "The cloud's units: m, cm or mm. What is published is always in metres")
    distance_field: str = described("", "The field of signed distances, if the cloud holds the voxels of a TSDF")
    target_frame: str = described("", "Transform clouds into this frame through TF. Empty keeps their own")
    tf_timeout: float = described(1.0, "Seconds to wait for a cloud's transform", (0.0, 10.0))
    storey: int = described(0, "The storey of the floor plan; 0 is the lowest", (0, 99))
    resolution: float = described(0.05, "The side of a cell of the floor plan, in metres", (0.01, 1.0))
    stale_after: float = described(10.0, "Warn after this many seconds without a cloud; 0 never warns", (0.0, 86400.0))
