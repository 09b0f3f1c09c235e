"""What each kind of room holds, and the clutter that is spread over it."""

import math
from collections.abc import Callable
from functools import partial

from pointscene_core.data.furniture import KINDS
from pointscene_core.data.simulator.bathrooms import bathing, lavatory, stalls, washing, washstand
from pointscene_core.data.simulator.confusions import crowd, flight, gallery, parked
from pointscene_core.data.simulator.groups import (
    conference,
    desk_rows,
    dining,
    media,
    row_of,
    sitting,
    sleeping,
    wall_screen,
    workplace,
)
from pointscene_core.data.simulator.institutions import chair_stack, cubicles, seat_rows, stacks, table_run
from pointscene_core.data.simulator.kitchens import kitchen, work_counter
from pointscene_core.data.simulator.stage import Item, Stage

Group = Callable[[Stage], None]

_SHELVES = {
    "bookshelf": 4,
    "packed_bookshelf": 3,
    "low_bookshelf": 2.5,
    "library_wall": 1.2,
    "wall_unit": 0.8,
    "rack": 1.2,
}
_shelves = partial(row_of, kinds=_SHELVES, most=2)
_book_walls = partial(row_of, kinds={"packed_bookshelf": 6, "bookshelf": 2, "library_wall": 2}, most=4)
_fridges = partial(row_of, kinds={"mini_fridge": 4, "refrigerator": 1}, most=1)
_copiers = partial(row_of, kinds={"copier": 1}, most=2)
_laundry = partial(row_of, kinds={"washing_machine": 1}, most=4)
_oddments = partial(row_of, kinds={"piano": 1, "bench": 2, "screen": 2, "cart": 2, "dispenser": 1.5}, most=1)
_second_bed = partial(sleeping)  # a key of its own, so that it can come later in a recipe
_wardrobes = partial(row_of, kinds={"wardrobe": 5, "dresser": 5, "sideboard": 1}, most=1)
_cupboards = partial(row_of, kinds={"sideboard": 5, "dresser": 2, "console_table": 2, "wardrobe": 1}, most=1)
_files = partial(row_of, kinds={"filing_cabinet": 4, "locker": 2, "sideboard": 4}, most=3)
_armchairs = partial(row_of, kinds={"armchair": 1}, most=4)
_chairs = partial(row_of, kinds={"dining_chair": 4, "office_chair": 2, "armchair": 3, "stool": 1}, most=2)
_bins = partial(row_of, kinds={"trash_bin": 6, "large_bin": 1}, most=1)
_bin_rows = partial(row_of, kinds={"trash_bin": 2, "large_bin": 3}, most=3)
_machines = partial(row_of, kinds={"copier": 3, "washing_machine": 2, "mini_fridge": 2, "equipment": 2}, most=1)
_lockers = partial(row_of, kinds={"locker": 1}, most=3)
_racks = partial(row_of, kinds={"machine_rack": 1}, most=4)
_goods = partial(row_of, kinds={"pile": 3, "crate": 2, "platform": 2, "cart": 1}, most=1)
_tables = partial(row_of, kinds={"dining_table": 4, "side_table": 3, "console_table": 2, "island": 1}, most=2)

# Groups in the order that they claim space, each with how many a room of about 16 square metres has.
_RECIPES: dict[str, dict[Group, float]] = {
    "bedroom": {sleeping: 1, workplace: 0.7, _wardrobes: 1.3, sitting: 0.15, media: 0.25, _shelves: 0.45,
                _chairs: 0.3, _bins: 0.5},
    "living": {sitting: 1.0, media: 0.8, _shelves: 0.8, dining: 0.45, workplace: 0.35, _cupboards: 0.6, _chairs: 0.4,
               _bins: 0.2, table_run: 0.06, _oddments: 0.12},
    "office": {workplace: 1.9, _shelves: 0.8, _files: 0.8, sitting: 0.22, dining: 0.25, _chairs: 0.9, _bins: 0.7,
               wall_screen: 0.12, _machines: 0.15, _book_walls: 0.12, _fridges: 0.12, table_run: 0.1, _oddments: 0.15},
    "meeting": {conference: 1, wall_screen: 0.7, _files: 0.3, _chairs: 0.8, _bin_rows: 0.4, _tables: 0.2,
                _shelves: 0.15, chair_stack: 0.08, _oddments: 0.2},
    "classroom": {desk_rows: 0.7, seat_rows: 0.35, table_run: 0.2, workplace: 0.4, wall_screen: 0.2, _files: 0.3,
                  _shelves: 0.2, _bin_rows: 0.4, chair_stack: 0.15, _oddments: 0.2},
    "lounge": {sitting: 0.9, _armchairs: 1, dining: 0.6, _tables: 0.4, wall_screen: 0.25, _shelves: 0.3,
               _bin_rows: 0.4, _oddments: 0.3, _fridges: 0.1},
    "kitchen": {kitchen: 1, dining: 0.8, _bin_rows: 0.6, _cupboards: 0.4, _shelves: 0.2},
    "bathroom": {bathing: 0.95, lavatory: 1, washstand: 0.12, washing: 0.9, _bins: 0.4, _cupboards: 0.15,
                 _machines: 0.08},
    "corridor": {_cupboards: 0.6, _chairs: 0.4, _bin_rows: 0.6, _shelves: 0.3, _files: 0.3,
                 _oddments: 0.3, _lockers: 0.3, _copiers: 0.25, _goods: 0.15, _armchairs: 0.15},
    "storage": {_shelves: 2.5, _goods: 1, _machines: 1, _files: 1, _tables: 0.6, _bin_rows: 0.8, washing: 0.2,
                lavatory: 0.1, _laundry: 0.3, chair_stack: 0.2},
    "studio": {kitchen: 0.75, sleeping: 0.4, sitting: 0.7, dining: 0.5, media: 0.4, workplace: 0.45, _shelves: 0.5,
               _wardrobes: 0.3, _bins: 0.3, _chairs: 0.2},
    "dorm": {sleeping: 1, workplace: 1.3, _second_bed: 0.4, _wardrobes: 1.3, _shelves: 0.7, _fridges: 0.5, _bins: 1.1,
             _chairs: 0.2},
    "hotel": {sleeping: 1, media: 0.9, workplace: 0.8, _armchairs: 0.5, sitting: 0.25, _tables: 0.3, _fridges: 0.3,
              _bins: 0.9, _wardrobes: 0.3},
    "library": {stacks: 0.9, _book_walls: 1.3, dining: 0.4, _armchairs: 0.2, workplace: 0.15, _bins: 0.2,
                _oddments: 0.2},
    "cubicles": {cubicles: 1.1, workplace: 0.5, _files: 0.7, _shelves: 0.5, _bin_rows: 0.4, _copiers: 0.1,
                 _chairs: 0.3},
    "copy_room": {_copiers: 1, work_counter: 0.7, _bin_rows: 1.3, _files: 0.8, _shelves: 0.6, _tables: 0.6,
                  _fridges: 0.2, _oddments: 0.3},
    "restroom": {stalls: 1, washstand: 0.7, washing: 0.5, _bin_rows: 0.9},
    "garage": {parked: 0.9, _goods: 0.9, _shelves: 0.4, _lockers: 0.2, _tables: 0.3, _bin_rows: 0.4, _machines: 0.3},
    "workshop": {_racks: 0.7, workplace: 0.8, _goods: 1.1, _lockers: 0.5, _tables: 0.7, _shelves: 0.4, _copiers: 0.2,
                 _bin_rows: 0.4, _chairs: 0.3},
    "stairwell": {flight: 1.4, _goods: 0.2, _bins: 0.3, _cupboards: 0.2},
}  # fmt: skip
_ONCE = {stacks, stalls, washstand, seat_rows, kitchen, bathing, sleeping, conference, desk_rows, media, parked}
_STRAYS = [name for name, kind in KINDS.items() if kind.mount == "floor" and name not in ("bathtub", "car")]
_ON_FLOOR = {
    "box": 5, "bag": 4, "heap": 3, "plant": 2.5, "floor_lamp": 1.5, "floor_device": 2.5, "ottoman": 1, "coat_rack": 0.6,
    "equipment": 1, "pile": 0.7,
}  # fmt: skip
_ON_TOPS = {"small_item": 5, "books": 4, "small_plant": 1, "table_lamp": 1.2, "appliance": 0.8, "laptop": 0.6,
            "kitchenware": 0.8, "box": 0.6, "bag": 0.3}  # fmt: skip
_ON_SEATS = {"pillow": 5, "heap": 3, "bag": 1, "books": 0.5}
# How many of each hang in a room of about 16 square metres, and the range of the height of their middles.
_ON_WALLS = {
    "picture": (0.9, 1.3, 1.8), "whiteboard": (0.05, 1.35, 1.6), "wall_shelf": (0.22, 1.3, 1.9),
    "wall_cabinet": (0.1, 1.6, 1.9), "hanging_clothes": (0.35, 1.1, 1.4), "wall_box": (0.7, 1.1, 2.0),
    "radiator": (0.15, 0.45, 0.55), "air_conditioner": (0.1, 2.0, 2.3), "mirror": (0.08, 1.2, 1.5),
    "wall_clutter": (0.25, 1.2, 1.6),
}  # fmt: skip
_AT_WORK = ("office", "meeting", "classroom", "cubicles", "copy_room")
_ON_WALLS_OF = {
    **dict.fromkeys(_AT_WORK, _ON_WALLS | {"picture": (0.45, 1.3, 1.8), "whiteboard": (0.5, 1.35, 1.6)}),
    **dict.fromkeys(("bathroom", "restroom"), _ON_WALLS | {
        "picture": (0.2, 1.3, 1.8), "wall_shelf": (0.05, 1.3, 1.9), "hanging_clothes": (1.2, 0.9, 1.4),
        "wall_box": (1.5, 0.6, 1.5), "wall_clutter": (0.08, 1.2, 1.6),
    }),
    **dict.fromkeys(("garage", "workshop"), _ON_WALLS | {"picture": (0.2, 1.3, 1.8), "wall_clutter": (1.2, 1.2, 1.6)}),
}  # fmt: skip


def furnish(stage: Stage) -> None:
    dice = stage.dice
    for room in stage.plan.rooms:
        stage.room = room
        first, size = len(stage.items), max(0.85, (stage.room.area / 16) ** 0.7)
        fullness = dice.uniform(0.8, 1.4) if dice.chance(0.96) else 0.1
        if stage.room.area > 18 and dice.chance(0.06):
            flight(stage)
        for group, mean in _RECIPES[stage.room.purpose].items():
            wanted = min(mean, 1.0) if group in _ONCE or stage.room.purpose == "bathroom" else mean * size * fullness
            for _ in range(int(wanted + dice.random())):
                group(stage)
        for _ in range(dice.count(0.5 * size)):
            _drop(stage, dice.choice(_STRAYS))
        _hang(stage, size)
        for item in stage.items[first:]:
            _litter(stage, item)
            _stow(stage, item)
            crowd(stage, item)
        for _ in range(dice.count(stage.room.area**0.7 * 0.45 * stage.mess)):
            _drop(stage, dice.weighted(_ON_FLOOR))
        if dice.chance(0.04):
            stage.in_open(stage.draw("person"), any_yaw=True)


def _drop(stage: Stage, kind: str) -> None:
    thing = stage.draw(kind)
    dice, standing = stage.dice, [item for item in stage.items if item.z == 0 and item.label != "door"]
    if standing and dice.chance(0.25):
        stage.beside(dice.choice(standing), thing, dice.sign(), dice.scale(0.005, 0.1))
    elif dice.chance(0.7):
        stage.by_wall(thing, front=0.0)
    else:
        stage.in_open(thing, any_yaw=dice.chance(0.6))


def _hang(stage: Stage, size: float) -> None:
    dice = stage.dice
    for kind, (mean, low, high) in _ON_WALLS_OF.get(stage.room.purpose, _ON_WALLS).items():
        for _ in range(dice.count(mean * size)):
            thing = stage.draw(kind)
            if kind == "picture":
                thing = thing._replace(depth=dice.triangular(0.008, 0.055, 0.022))
            item = stage.by_wall(thing, max(0.1, dice.uniform(low, high) - thing.height / 2), front=0.15, gap=0.004)
            if item and kind == "picture" and dice.chance(0.2):
                stage.beside(item, thing, dice.sign(), dice.uniform(0.08, 0.4))
    if dice.chance(0.08):
        gallery(stage)
    for _ in range(dice.count(0.8 * size)):
        lamp = stage.draw("ceiling_lamp")
        if stage.plan.height - lamp.height > 1.55:
            stage.put(lamp, stage.floor_pose(central=True), stage.plan.height - lamp.height)


def _stow(stage: Stage, host: Item) -> None:
    """Things pushed under a table or a desk, and cupboard doors left open."""
    dice, (piece, depth, width, height) = stage.dice, host.thing
    if piece.kind in ("dining_table", "console_table", "desk") and dice.chance(0.07 * stage.mess):
        for _ in range(dice.randint(1, 4)):
            thing = stage.draw({"box": 4, "bag": 2, "heap": 1, "trash_bin": 1, "floor_device": 1})
            if thing.height < height - 0.1:
                pose = host.pose.moved(dice(-0.2, 0.1) * depth, dice(-0.35, 0.35) * width, dice.gauss(0, 0.2))
                stage.put(thing, pose, ignore=[host.blocker])
    elif piece.kind in ("wardrobe", "sideboard", "locker") and dice.chance(0.03 * stage.mess):
        hinge = host.pose.moved(depth / 2 + 0.03, dice.sign() * width / 2, dice(-0.5, 0.5))
        stage.panel(hinge.moved(0.22), 0.1, (0.42, 0.02, height - 0.12))


def _litter(stage: Stage, host: Item) -> None:
    dice, (_, depth, width, _) = stage.dice, host.thing
    soft = host.label in ("bed", "sofa", "chair")
    rate = 0.3 if host.label == "chair" else 0.7 if soft else 1.8 if host.label == "table" else 4.0
    if len(host.thing.piece.tops):
        for _ in range(dice.count(rate * stage.mess * min(2.0, (depth * width) ** 0.6))):
            turn = dice.gauss(0, 0.1) if dice.chance(0.6) else dice.uniform(0, math.tau)
            for _ in range(3):
                if stage.on_top(host, stage.draw(_ON_SEATS if soft else _ON_TOPS), turn=turn):
                    break
