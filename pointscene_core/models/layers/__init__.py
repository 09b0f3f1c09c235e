"""What PQ-Transformer and DOCTR share."""
