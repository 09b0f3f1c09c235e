# DOCTR, Table 3, row 1.
extends: ../doctr_paper.yaml
network: {disentangled: false, hybrid_matching: false, refine_boxes: false}
