# PQ-Transformer, Table VI, single: layout alone.
extends: ../pq_paper.yaml
network: {object_proposals: 0}
