"""Scoring trained networks on labelled rooms."""
