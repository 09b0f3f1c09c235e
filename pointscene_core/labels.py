"""The classes of the shipped weights."""

LABELS = (
    "cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf", "picture", "counter", "desk",
    "curtain", "refrigerator", "shower_curtain", "toilet", "sink", "bathtub", "trash_bin", "display",
)  # fmt: skip

OPENINGS = frozenset({"door", "window"})

# The complement of PQ-Transformer's C_pc: these may overlap a wall.
IN_WALL = OPENINGS | {"picture", "curtain"}
