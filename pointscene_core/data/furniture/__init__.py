"""The simulator's furniture: parametric families and, given a catalog, CAD models."""

from pointscene_core.data.furniture.kinds import CLUTTER, KINDS, Kind
from pointscene_core.data.furniture.library import build_library
from pointscene_core.data.furniture.pack import write_pack
from pointscene_core.data.furniture.piece import Piece

__all__ = ["CLUTTER", "KINDS", "Kind", "Piece", "build_library", "write_pack"]
