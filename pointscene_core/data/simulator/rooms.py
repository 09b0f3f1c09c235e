"""The simulator: a seed in, a labelled scan out."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from pointscene_core.data.furniture import CLUTTER, Piece, build_library
from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.sample import Sample
from pointscene_core.data.simulator.building import build
from pointscene_core.data.simulator.flats import draw_flat
from pointscene_core.data.simulator.furnishing import furnish
from pointscene_core.data.simulator.labelling import label
from pointscene_core.data.simulator.plan import draw_plan
from pointscene_core.data.simulator.scan import scan
from pointscene_core.data.simulator.sensors import ROBOT_STYLES, STYLES, draw_sensor
from pointscene_core.data.simulator.stage import Stage
from pointscene_core.geometry.triangles import sample_points

_LEAST_POINTS = 1500


class Simulator:
    """Rooms furnished from one `split` of the library, which `catalog` adds CAD models to.

    `hard` rooms are messier and scanned worse. With `flats`, each is a whole flat, and with `robots` each is mapped by
    a robot or a lidar. `shapes` are the labelled shapes that `Sample.shapes` indexes.
    """

    def __init__(
        self,
        catalog: Path | None = None,
        split: str = "train",
        hard: bool = False,
        flats: bool = False,
        robots: bool = False,
    ) -> None:
        library = build_library(catalog, split)
        self.split, self.hard, self.flats, self.robots = split, hard, flats, robots
        self.shapes = [piece.shape for piece in library if piece.shape.label != CLUTTER]
        self._shape_rows = {shape.name: row for row, shape in enumerate(self.shapes)}
        self._pieces: dict[str, list[Piece]] = defaultdict(list)
        for piece in library:
            self._pieces[piece.kind].append(piece)

    def name(self, seed: int) -> str:
        return f"{self.split}{'-hard' * self.hard}{'-flat' * self.flats}{'-robot' * self.robots}-{seed:07d}"

    def stage(self, seed: int) -> Stage:
        """The furnished room of this seed, before it is scanned."""
        dice = Dice(self.name(seed))
        stage = Stage((draw_flat if self.flats else draw_plan)(dice), self._pieces, dice, self.hard)
        build(stage)
        furnish(stage)
        return stage

    def room(self, seed: int, style: str | None = None) -> Sample:
        """The room of this seed in the level frame, scanned in a random style or in `style`, a key of `STYLES`."""
        stage = self.stage(seed)
        styles = STYLES | {"frame": 0.0} if self.flats else STYLES  # one image shows no flat
        styles = ROBOT_STYLES if self.robots else styles
        for _ in range(5):  # a scan that shows next to nothing is made again
            points, owners = scan(stage, draw_sensor(stage.dice, style or stage.dice.weighted(styles), self.hard))
            if len(points) >= _LEAST_POINTS:
                break
        return label(self.name(seed), stage, points, owners, self._shape_rows)

    def clean_points(self, seed: int, spacing: float = 0.02) -> np.ndarray:
        """Points [N, 3] float32 on every surface of the same room, seen or not, about `spacing` metres apart."""
        stage = self.stage(seed)
        points, _ = sample_points(stage.triangles()[0], spacing**-2, stage.dice.arrays)
        x0, y0, x1, y1 = stage.plan.extent
        return points[((points[:, :2] > (x0 - 0.4, y0 - 0.4)) & (points[:, :2] < (x1 + 0.4, y1 + 0.4))).all(1)]
