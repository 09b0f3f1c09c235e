"""Labelled rooms to train on: planned, furnished, then scanned by a simulated depth sensor."""

from pointscene_core.data.simulator.rooms import Simulator

__all__ = ["Simulator"]
