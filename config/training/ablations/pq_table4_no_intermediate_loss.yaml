# PQ-Transformer, Table IV: the proposals' and the last layer's losses.
extends: ../pq_paper.yaml
network: {intermediate_loss: false}
