# PQ-Transformer, Table VI: one set of proposals for both tasks.
extends: ../pq_paper.yaml
network: {shared_proposals: true}
