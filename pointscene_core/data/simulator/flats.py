"""Plans of whole flats: a living room, a bathroom, bedrooms and more, most of them off a corridor."""

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.simulator.plan import Plan, Rectangle, Room, divide, draw_fabric, draw_outline

_NARROWEST = 2.3  # metres, of a room that is lived in


def draw_flat(dice: Dice) -> Plan:
    """A flat of 35 to 90 square metres with at least three rooms."""
    height, thickness = draw_fabric(dice)
    while True:
        length, width = dice.uniform(7.0, 11.0), dice.uniform(5.0, 8.2)
        whole = (0.0, 0.0, length, width)
        halls, wings = [], [whole]
        if dice.chance(0.65):  # a corridor that ends at a room as wide as the flat
            end, side = length - dice.uniform(3.2, 4.8), dice.uniform(1.1, 1.8)
            start = dice.uniform(2.0, width - side - 2.0) if width > 6.2 else 0.0
            halls = [(0.0, start, end, start + side)]
            wings = [(end + thickness, 0.0, length, width), (0.0, start + side + thickness, end, width)]
            wings += [(0.0, 0.0, end, start - thickness)] if start else []
        cells = sorted((cell for wing in wings for cell in divide(dice, wing, thickness, 19.0)), key=_area)
        if 3 <= len(cells) <= 7 and _width(cells[0]) > 1.4 and all(_width(cell) > _NARROWEST for cell in cells[1:]):
            break
    others = ["bedroom", "kitchen", dice.choice(("bedroom", "office")), "office", "bedroom"][: len(cells) - 2]
    dice.shuffle(others)
    purposes = ["bathroom", *others, "living"] + ["corridor"] * len(halls)
    rooms = [Room(name, draw_outline(dice, cell, 0.5)) for name, cell in zip(purposes, cells + halls, strict=True)]
    return Plan(rooms, height, thickness, whole, is_tile=False, is_flat=True)


def _area(cell: Rectangle) -> float:
    return (cell[2] - cell[0]) * (cell[3] - cell[1])


def _width(cell: Rectangle) -> float:
    return min(cell[2] - cell[0], cell[3] - cell[1])
