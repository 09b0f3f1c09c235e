"""The stages before the networks: `surface`, `level` and `tiling`."""
