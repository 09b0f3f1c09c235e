"""Buildings made of plain surfaces, a detector for them, and Nav2's reading of a saved map."""

import numpy as np
import yaml
from PIL import Image
from scipy import ndimage

from pointscene_core.assemble.floor_plan import FREE, OCCUPIED, UNKNOWN, floor_plan, main_storey
from pointscene_core.models.detections import Detections

TOP, SIDES, OPEN_BELOW = [5], [0, 1, 3, 4], [0, 1, 3, 4, 5]


def box(low, high, density=700, faces=range(6)):
    """Random points on the faces -x, -y, -z, +x, +y, +z of a box."""
    random, size, parts = np.random.default_rng(0), np.subtract(high, low), []
    for face in faces:
        points = random.uniform(low, high, (int(density * np.delete(size, face % 3).prod()), 3))
        points[:, face % 3] = (low, high)[face // 3][face % 3]
        parts.append(points)
    return np.concatenate(parts)


def area(x0, y0, x1, y1, z=0.0):
    """Places 2.5 cm apart on a level rectangle."""
    return np.insert(np.mgrid[x0:x1:0.025, y0:y1:0.025].reshape(2, -1).T, 2, z, axis=1)


def within(points, low, high):
    return ((points[:, : len(low)] > low) & (points[:, : len(low)] < high)).all(1)


def with_block(points, low, high):
    """`points` with a solid block in them, which hides the floor that it stands on."""
    hidden = within(points, (*low[:2], low[2] - 0.01), high)
    return np.concatenate([points[~hidden], box(low, high, 1500, OPEN_BELOW)])


def noisy(points, deviation=0.003, seed=0):
    return points + np.random.default_rng(seed).normal(0, deviation, points.shape)


class BlockFinder:
    """Reports each clump of points that stands on the floor and ends below 1.2 m."""

    classes = ("cabinet", "chair", "table", "bed")

    def __init__(self, label="cabinet"):
        self.calls, self.failure, self.scores = 0, None, 0.9 * np.equal(self.classes, label)

    def start(self, points):
        return lambda: self.detect(points)

    def detect(self, points):
        self.calls += 1
        if failure := self.failure:
            self.failure = None
            raise failure
        raised = (points[:, 2] > 0.1) & (points[:, 2] < 1.6)
        cells = tuple(((points[:, :2] - points[:, :2].min(0)) / 0.15).astype(int).T)
        plan = np.zeros(np.max(cells, axis=1) + 1, bool)
        plan[cells[0][raised], cells[1][raised]] = True
        clumps, count = ndimage.label(plan, np.ones((3, 3)))
        masks = [raised & (clumps[cells] == k + 1) for k in range(count)]
        masks = [mask for mask in masks if 0.5 < points[mask, 2].max() < 1.2]
        spans = np.array([(points[mask].min(0) * (1, 1, 0), points[mask].max(0)) for mask in masks]).reshape(-1, 2, 3)
        boxes = np.column_stack([spans.mean(1), spans[:, 1] - spans[:, 0], np.zeros(len(spans))])
        owners = np.full(len(points), -1, np.int16)
        for row, mask in enumerate(masks):
            owners[mask] = row
        return Detections(boxes, np.tile(self.scores, (len(boxes), 1)), owners=owners)


def cells_at(scene, places, storey=None):
    """The floor plan's values at `places` [n, 3], by their x and y alone, as Nav2 would look them up."""
    plan = floor_plan(scene, main_storey(scene) if storey is None else storey)
    return np.full(len(places), UNKNOWN) if plan is None else _look_up(plan.cells, plan.corner, plan.resolution, places)


def free_share(scene, places):
    return np.mean(cells_at(scene, places) == FREE)


def saved_cells_at(path, places):
    """The same from a map.yaml, by map_server's rule."""
    header = yaml.safe_load(path.read_text())
    chance = 1 - np.asarray(Image.open(path.with_name(header["image"])))[::-1] / 255
    cells = np.select([chance > header["occupied_thresh"], chance < header["free_thresh"]], [OCCUPIED, FREE], UNKNOWN)
    return _look_up(cells, header["origin"], header["resolution"], places)


def _look_up(cells, corner, resolution, places):
    column, row = np.floor((np.asarray(places)[:, :2] - corner[:2]) / resolution).astype(int).T
    inside = (column >= 0) & (column < cells.shape[1]) & (row >= 0) & (row < cells.shape[0])
    return np.where(inside, cells[row * inside, column * inside], UNKNOWN)
