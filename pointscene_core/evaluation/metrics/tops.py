"""Whether objects' support surfaces lie on the true tops of tables, desks, counters and cabinets."""

from collections.abc import Sequence

import numpy as np
import shapely

from pointscene_core.data.sample import Sample
from pointscene_core.geometry.boxes import box_corners
from pointscene_core.scene import SceneObject

TOP_TOLERANCE = 0.02  # metres
_LEAST_OVERLAP = 0.5  # of the smaller of a surface and the true object's footprint


def top_errors(sample: Sample, objects: Sequence[SceneObject]) -> np.ndarray:
    """For each true top [T], how far in metres it is from the nearest of the surfaces over its object, or infinity."""
    if sample.tops is None:
        return np.empty(0)
    surfaces = [surface for item in objects for surface in item.surfaces]
    shapes = shapely.make_valid(np.array([shapely.Polygon(surface[:, :2]) for surface in surfaces], object))
    heights = np.array([surface[:, 2].mean() for surface in surfaces])
    errors = []
    for top, corners in zip(sample.tops[sample.tops > 0], box_corners(sample.boxes[sample.tops > 0]), strict=True):
        footprint = shapely.Polygon(corners[:4, :2])
        least = _LEAST_OVERLAP * np.minimum(shapely.area(shapes), footprint.area)
        errors.append(np.abs(heights - top)[shapely.area(footprint & shapes) > least].min(initial=np.inf))
    return np.array(errors)
