"""PQ-Transformer (Chen et al., 2022): object boxes and wall quads."""
