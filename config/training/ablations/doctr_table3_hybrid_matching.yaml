# DOCTR, Table 3, row 2.
extends: ../doctr_paper.yaml
network: {disentangled: false, refine_boxes: false}
