"""The pyramid fixes the order of the rows. MinkowskiEngine finds its own neighbours, and never reads these tables."""

from pointscene_core.ops.reference.tables import neighbour_table, sorted_keys

__all__ = ["neighbour_table", "sorted_keys"]
