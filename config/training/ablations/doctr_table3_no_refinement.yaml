# DOCTR, Table 3, row 4.
extends: ../doctr_paper.yaml
network: {refine_boxes: false}
