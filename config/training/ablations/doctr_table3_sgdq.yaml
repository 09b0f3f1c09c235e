# DOCTR, Table 3, row 3.
extends: ../doctr_paper.yaml
network: {hybrid_matching: false, refine_boxes: false}
