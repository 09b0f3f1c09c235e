"""PQ-Transformer: backbone, proposals, decoder and heads make the network; matcher and loss train it."""
