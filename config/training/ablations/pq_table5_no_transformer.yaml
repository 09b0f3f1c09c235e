# PQ-Transformer, Table V: heads straight on the proposals.
extends: ../pq_paper.yaml
network: {layers: 0}
