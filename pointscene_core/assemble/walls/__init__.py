"""A storey's walls."""
