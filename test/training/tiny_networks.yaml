# Changes to either preset that make a network small enough to train in a test.
pq:
  points: 1024
  candidates: 1024
  abstractions:
    - {centres: 128, radius: 0.4, neighbours: 8, widths: [16, 32]}
    - {centres: 64, radius: 0.8, neighbours: 8, widths: [16, 32]}
    - {centres: 32, radius: 1.6, neighbours: 8, widths: [16, 32]}
    - {centres: 16, radius: 3.2, neighbours: 8, widths: [16, 32]}
  propagation_width: 32
  width: 32
  heads: 1
  hidden: 32
  layers: 2
  object_proposals: 16
  quad_proposals: 16
doctr:
  unet: {stem_width: 8, widths: [8, 8, 8, 8, 8, 8, 8, 8], blocks: [1, 1, 1, 1, 1, 1, 1, 1]}
  voxel: 0.2
  queries: 16
  width: 32
  heads: 1
  hidden: 32
  mask_width: 8
  levels: [2, 1]
  keys: [64, 256]
  passes: 1
