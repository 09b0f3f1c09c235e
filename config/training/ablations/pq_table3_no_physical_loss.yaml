# PQ-Transformer, Table III: without the physical constraint.
extends: ../pq_paper.yaml
network: {physical_weight: 0}
