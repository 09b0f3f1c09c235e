# PQ-Transformer, Table VI, single: objects alone.
extends: ../pq_paper.yaml
network: {quad_proposals: 0}
