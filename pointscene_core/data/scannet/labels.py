"""The two papers' label systems, both derived from ScanNet's label map."""

import csv
from dataclasses import dataclass
from pathlib import Path

from pointscene_core.data.foreign_files import reading

LABEL_MAP = "scannetv2-labels.combined.tsv"

# VoteNet's 18 classes by NYU40 id. Its "garbage bin" is all of NYU's otherfurniture.
DETECTION_CLASSES = {
    3: "cabinet", 4: "bed", 5: "chair", 6: "sofa", 7: "table", 8: "door", 9: "window", 10: "bookshelf", 11: "picture",
    12: "counter", 14: "desk", 16: "curtain", 24: "refrigerator", 28: "shower_curtain", 33: "toilet", 34: "sink",
    36: "bathtub", 39: "trash_bin",
}  # fmt: skip

# DIMR's and DOCTR's 8 classes by ShapeNet synset.
CAD_CLASSES = {
    "04379243": "table", "03001627": "chair", "02871439": "bookshelf", "04256520": "sofa", "02747177": "trash_bin",
    "02933112": "cabinet", "03211117": "display", "02808440": "bathtub",
}  # fmt: skip

_WALL, _FLOOR, _OTHER_FURNITURE = 1, 2, 39
_CAD_OF_NYU = {
    3: "cabinet", 5: "chair", 6: "sofa", 7: "table", 10: "bookshelf", 12: "cabinet", 14: "table", 24: "cabinet",
    33: "chair", 34: "bathtub", 36: "bathtub",
}  # fmt: skip


@dataclass(frozen=True)
class Category:
    """What one of ScanNet's raw labels becomes; "" is no class.

    `detection` is among the 18 classes and `cad` among the 8. `segmented` says whether it is among DIMR's 25
    segmentation classes, whose instances hold on to their points even if they have no CAD class.
    """

    detection: str
    cad: str
    segmented: bool


def read_label_map(path: Path) -> dict[str, Category]:
    """Each raw label's category."""
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        return {
            row["raw_category"]: _category(row["raw_category"], int(row["nyu40id"]), row["ShapeNetCore55"])
            for row in csv.DictReader(file, delimiter="\t")
        }


def _category(raw: str, nyu: int, shapenet: str) -> Category:
    benchmarked = nyu in DETECTION_CLASSES or nyu in (_WALL, _FLOOR)
    if shapenet in ("tv or monitor", "display"):
        cad = "display"
    elif (
        shapenet == "trash_bin"
        or (shapenet == "bookshelf" and not benchmarked)
        or (shapenet == "table" and nyu == _OTHER_FURNITURE)
    ):
        cad = shapenet
    else:
        cad = "" if raw in ("kitchen cabinet", "open kitchen cabinet") else _CAD_OF_NYU.get(nyu, "")
    return Category(DETECTION_CLASSES.get(nyu, ""), cad, benchmarked or bool(cad))
