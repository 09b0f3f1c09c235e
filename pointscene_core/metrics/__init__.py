"""The papers' metrics."""
