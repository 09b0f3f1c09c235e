"""DOCTR: backbone, queries, decoder and heads make the network; matcher and loss train it."""
