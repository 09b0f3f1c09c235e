"""The parser's choices and defaults, importable without PyTorch."""

MODELS = ("both", "pq", "doctr")
MIN_SCORE = 0.45
