"""DOCTR (Yu et al., 2024): instance masks, poses and shape codes."""
