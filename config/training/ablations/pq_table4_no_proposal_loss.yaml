# PQ-Transformer, Table IV: the decoder layers' losses.
extends: ../pq_paper.yaml
network: {proposal_loss: false}
