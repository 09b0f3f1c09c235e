# PQ-Transformer, Table IV: the last layer's loss alone.
extends: ../pq_paper.yaml
network: {proposal_loss: false, intermediate_loss: false}
