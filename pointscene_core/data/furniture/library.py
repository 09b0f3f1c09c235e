"""All the furniture of a split."""

import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pointscene_core.data.furniture import (
    beds,
    clutter,
    fittings,
    lookalikes,
    panels,
    seating,
    small_clutter,
    storage,
    tables,
)
from pointscene_core.data.furniture.catalog import read_catalog
from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import Model
from pointscene_core.data.furniture.pack import read_pack
from pointscene_core.data.furniture.piece import Piece, make_piece, mirrored
from pointscene_core.errors import InputError

Family = Callable[[Model, Dice], None]

# Each family is named after the kind that it makes. The counts are the training split's.
VARIANTS: dict[Family, int] = {
    seating.dining_chair: 190, seating.office_chair: 110, seating.stool: 20, seating.bar_stool: 25,
    seating.armchair: 110, seating.sofa: 110, seating.corner_sofa: 50,
    beds.single_bed: 50, beds.double_bed: 70, beds.bunk_bed: 12,
    tables.dining_table: 100, tables.round_table: 45, tables.conference_table: 45, tables.coffee_table: 60,
    tables.side_table: 40, tables.console_table: 20, tables.bar_table: 20, tables.desk: 120, tables.corner_desk: 30,
    storage.wardrobe: 50, storage.dresser: 35, storage.nightstand: 35, storage.sideboard: 55, storage.tv_unit: 30,
    storage.filing_cabinet: 30, storage.locker: 40, storage.base_cabinet: 40, storage.wall_cabinet: 35,
    storage.vanity: 20, storage.bookshelf: 80, storage.low_bookshelf: 45, storage.library_wall: 25,
    storage.rack: 25, storage.desk_shelf: 25, storage.wall_shelf: 30, storage.worktop: 20, storage.island: 40,
    storage.refrigerator: 45, storage.mini_fridge: 15,
    fittings.toilet: 60, fittings.pedestal_sink: 20, fittings.wall_sink: 25, fittings.basin: 35,
    fittings.bathtub: 40, fittings.trash_bin: 90,
    panels.shower_curtain: 25, panels.curtain: 35, panels.bunched_curtain: 30, panels.blind: 20, panels.monitor: 55,
    panels.tv: 30, panels.wall_tv: 20, panels.picture: 45, panels.whiteboard: 15, panels.door: 55,
    panels.double_door: 18, panels.sliding_door: 12, panels.window: 60,
    clutter.person: 35, clutter.sitting_person: 25, clutter.plant: 40, clutter.floor_lamp: 25, clutter.box: 45,
    clutter.bag: 40, clutter.heap: 50, clutter.ottoman: 20, clutter.coat_rack: 16, clutter.floor_device: 36,
    clutter.copier: 30, clutter.stove: 14, clutter.washing_machine: 12, clutter.equipment: 30, clutter.stairs: 40,
    small_clutter.small_plant: 24, small_clutter.table_lamp: 30, small_clutter.laptop: 12, small_clutter.keyboard: 10,
    small_clutter.books: 35, small_clutter.small_item: 60, small_clutter.kitchenware: 30, small_clutter.appliance: 25,
    small_clutter.pillow: 16, small_clutter.radiator: 24, small_clutter.hanging_clothes: 24,
    small_clutter.wall_box: 28, small_clutter.air_conditioner: 8, small_clutter.range_hood: 8,
    small_clutter.ceiling_lamp: 36,
    beds.loft_bed: 20, storage.hutch: 24, storage.packed_bookshelf: 45, storage.wall_unit: 20, fittings.large_bin: 50,
    lookalikes.piano: 8, lookalikes.bench: 10, lookalikes.screen: 12, lookalikes.cart: 10, lookalikes.dispenser: 8,
    lookalikes.mirror: 8, lookalikes.car: 30, lookalikes.crate: 25, lookalikes.platform: 25, lookalikes.pile: 50,
    lookalikes.machine_rack: 25, lookalikes.wall_clutter: 70,
}  # fmt: skip

SHARE_OF_VARIANTS = {"train": 1.0, "test": 0.3}
HELD_OUT_ONE_IN = 6


def build_library(catalog: Path | None = None, split: str = "train") -> list[Piece]:
    """Pieces of every kind, the same on every call. "train" and "test" have no piece in common.

    `catalog` adds CAD models: it is a folder of Sweet Home 3D libraries, or a file that `write_pack` made from one.
    """
    if split not in SHARE_OF_VARIANTS:
        raise InputError(f"the split is 'train' or 'test', not {split!r}")
    share = SHARE_OF_VARIANTS[split]
    pieces = [
        _parametric(family, f"{family.__name__}/{split}-{index}")
        for family, count in VARIANTS.items()
        for index in range(math.ceil(count * share))
    ]
    if catalog is not None:
        models = _of_split(read_catalog(catalog) if catalog.is_dir() else read_pack(catalog), split)
        pieces += models + [mirrored(model) for model in models]
    return pieces


def _of_split(models: list[Piece], split: str) -> list[Piece]:
    """Every sixth model of a class, from its third on, is held out."""
    seen: Counter[str] = Counter()
    chosen = []
    for model in models:
        seen[model.shape.label] += 1
        if (seen[model.shape.label] % HELD_OUT_ONE_IN == 3) == (split == "test"):
            chosen.append(model)
    return chosen


def _parametric(family: Family, name: str) -> Piece:
    model = Model()
    family(model, Dice(name))
    return make_piece(name, family.__name__, model.mesh(), np.array(model.tops).reshape(-1, 5))
