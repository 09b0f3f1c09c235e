"""The kinds of furniture: what a room planner needs to know about a piece. +x is the front, so -x meets a wall."""

from dataclasses import dataclass
from typing import Literal

CLUTTER = "clutter"


@dataclass(frozen=True)
class Kind:
    """`mount` is what holds a piece. A "surface" is another piece's top, and an "opening" a hole in a wall."""

    label: str
    mount: Literal["floor", "surface", "wall", "ceiling", "opening"]


KINDS = {
    "dining_chair": Kind("chair", "floor"),  # four-legged, cantilever, shell or folding; some draped with clothes
    "office_chair": Kind("chair", "floor"),  # on a star base
    "stool": Kind("chair", "floor"),  # seat at about 0.45 m
    "bar_stool": Kind("chair", "floor"),  # seat at about 0.7 m, for bar tables and islands
    "armchair": Kind("chair", "floor"),  # upholstered, tub or lounge chair
    "sofa": Kind("sofa", "floor"),  # straight
    "corner_sofa": Kind("sofa", "floor"),  # L or chaise, of either hand; the long back is at -x
    "single_bed": Kind("bed", "floor"),  # head at -x
    "double_bed": Kind("bed", "floor"),  # head at -x
    "bunk_bed": Kind("bed", "floor"),  # head at -x
    "loft_bed": Kind("bed", "floor"),  # head at -x; raised to between 0.6 and 1.6 m, with nothing under it
    "dining_table": Kind("table", "floor"),  # rectangular, for two to eight; like all tables, longest along y
    "round_table": Kind("table", "floor"),  # round or oval, at dining height
    "conference_table": Kind("table", "floor"),  # 2 to 5 m long
    "coffee_table": Kind("table", "floor"),  # low
    "side_table": Kind("table", "floor"),  # small, beside a sofa or bed
    "console_table": Kind("table", "floor"),  # shallow, against a wall
    "bar_table": Kind("table", "floor"),  # about 1.05 m high
    "desk": Kind("desk", "floor"),  # its user sits at +x
    "corner_desk": Kind("desk", "floor"),  # L of either hand; the main top runs along -x
    "wardrobe": Kind("cabinet", "floor"),  # tall, with doors
    "dresser": Kind("cabinet", "floor"),  # chest of drawers
    "nightstand": Kind("cabinet", "floor"),
    "sideboard": Kind("cabinet", "floor"),  # waist-high cupboard, or a long low run of them
    "tv_unit": Kind("cabinet", "floor"),  # low and wide
    "filing_cabinet": Kind("cabinet", "floor"),  # those under 0.68 m fit beneath a desk
    "locker": Kind("cabinet", "floor"),  # bank of lockers, or a tall office cupboard
    "base_cabinet": Kind("cabinet", "floor"),  # kitchen run, about 0.87 m high, without its worktop
    "wall_cabinet": Kind("cabinet", "wall"),  # kitchen or bathroom; underside at about 1.4 m
    "vanity": Kind("cabinet", "floor"),  # bathroom cabinet that takes a basin
    "bookshelf": Kind("bookshelf", "floor"),  # over 1.3 m high
    "low_bookshelf": Kind("bookshelf", "floor"),
    "library_wall": Kind("bookshelf", "floor"),  # 2 to 4.5 m wide
    "rack": Kind("bookshelf", "floor"),  # open shelves on posts, with boxes
    "desk_shelf": Kind("bookshelf", "surface"),  # stands at the back of a desk or sideboard
    "hutch": Kind("bookshelf", "surface"),  # shelves over a niche, as wide as the desk under them
    "packed_bookshelf": Kind("bookshelf", "floor"),  # so full that its front is one bumpy face
    "wall_unit": Kind("bookshelf", "floor"),  # shelves on deeper cupboards
    "wall_shelf": Kind("bookshelf", "wall"),
    "worktop": Kind("counter", "surface"),  # slab, some with an upstand; stretch it over base cabinets
    "island": Kind("counter", "floor"),  # whole kitchen island, bar or reception counter
    "refrigerator": Kind("refrigerator", "floor"),  # over 1.2 m high
    "mini_fridge": Kind("refrigerator", "floor"),
    "toilet": Kind("toilet", "floor"),  # cistern at -x
    "pedestal_sink": Kind("sink", "floor"),
    "wall_sink": Kind("sink", "wall"),  # top of the box at about 0.95 m
    "basin": Kind("sink", "surface"),  # bowl and tap; sunk into a worktop or vanity by about half its height
    "bathtub": Kind("bathtub", "floor"),  # long side along y
    "shower_curtain": Kind("shower_curtain", "ceiling"),  # hangs from a rail at about 2 m; thin along x
    "curtain": Kind("curtain", "wall"),  # drawn; thin along x; stretch it over a window
    "bunched_curtain": Kind("curtain", "wall"),  # gathered at a window's side
    "blind": Kind("curtain", "wall"),  # roller, venetian or vertical; stretch it over a window
    "trash_bin": Kind("trash_bin", "floor"),
    "large_bin": Kind("trash_bin", "floor"),  # recycling and public bins, 0.5 to 1.1 m high
    "monitor": Kind("display", "surface"),
    "tv": Kind("display", "surface"),  # on feet or a pedestal
    "wall_tv": Kind("display", "wall"),
    "picture": Kind("picture", "wall"),
    "whiteboard": Kind(CLUTTER, "wall"),
    "mirror": Kind(CLUTTER, "wall"),
    "door": Kind("door", "opening"),  # one leaf with its handles, thin along x, hinged at -y
    "double_door": Kind("door", "opening"),  # two closed leaves
    "sliding_door": Kind("door", "opening"),
    "window": Kind("window", "opening"),  # frame and mullions, without glass; thin along x
    "person": Kind(CLUTTER, "floor"),  # standing
    "sitting_person": Kind(CLUTTER, "floor"),  # feet on the floor, back at -x, for a seat 0.45 m high
    "plant": Kind(CLUTTER, "floor"),
    "floor_lamp": Kind(CLUTTER, "floor"),
    "box": Kind(CLUTTER, "floor"),  # cartons and crates, some stacked
    "bag": Kind(CLUTTER, "floor"),  # backpacks, sacks and suitcases
    "heap": Kind(CLUTTER, "floor"),  # laundry, shoes and shapeless things; also lies on beds and sofas
    "ottoman": Kind(CLUTTER, "floor"),
    "coat_rack": Kind(CLUTTER, "floor"),
    "floor_device": Kind(CLUTTER, "floor"),  # speakers, fans, tower PCs, tripods, extinguishers
    "copier": Kind(CLUTTER, "floor"),
    "stove": Kind(CLUTTER, "floor"),  # stoves and dishwashers, in line with base cabinets
    "washing_machine": Kind(CLUTTER, "floor"),
    "equipment": Kind(CLUTTER, "floor"),  # ladders, bicycles, exercise machines, drying racks
    "piano": Kind(CLUTTER, "floor"),
    "bench": Kind(CLUTTER, "floor"),
    "screen": Kind(CLUTTER, "floor"),  # whiteboards on wheels and room dividers
    "cart": Kind(CLUTTER, "floor"),
    "dispenser": Kind(CLUTTER, "floor"),  # water coolers and boilers
    "car": Kind(CLUTTER, "floor"),  # longest along y
    "crate": Kind(CLUTTER, "floor"),  # open bulk crates, laundry carts and planters
    "platform": Kind(CLUTTER, "floor"),  # pallets and low stages
    "pile": Kind(CLUTTER, "floor"),  # cartons and boards heaped against a wall
    "machine_rack": Kind(CLUTTER, "floor"),  # servers and instruments
    "wall_clutter": Kind(CLUTTER, "wall"),  # a stretch of tools, coats, notices and pipes
    "stairs": Kind(CLUTTER, "floor"),  # rise towards -x
    "small_plant": Kind(CLUTTER, "surface"),
    "table_lamp": Kind(CLUTTER, "surface"),
    "laptop": Kind(CLUTTER, "surface"),
    "keyboard": Kind(CLUTTER, "surface"),
    "books": Kind(CLUTTER, "surface"),  # rows and piles, papers too
    "small_item": Kind(CLUTTER, "surface"),  # bottles, vases, mugs, ornaments, small boxes
    "kitchenware": Kind(CLUTTER, "surface"),  # pots, kettles, bowls, coffee makers
    "appliance": Kind(CLUTTER, "surface"),  # microwaves, printers, hi-fi
    "pillow": Kind(CLUTTER, "surface"),
    "radiator": Kind(CLUTTER, "wall"),  # underside at about 0.12 m
    "hanging_clothes": Kind(CLUTTER, "wall"),  # coats and towels; top at about 1.7 m
    "wall_box": Kind(CLUTTER, "wall"),  # dispensers, fuse boxes, clocks, sconces; at 1.1 to 2 m
    "air_conditioner": Kind(CLUTTER, "wall"),  # just under the ceiling
    "range_hood": Kind(CLUTTER, "wall"),  # over a stove; underside at about 1.55 m
    "ceiling_lamp": Kind(CLUTTER, "ceiling"),  # pendants, panels, fans and projectors
}
