# PQ-Transformer as published. The paper ran three processes of batch 8.
preset: paper
epochs: 600
batch: 8
classes: [cabinet, bed, chair, sofa, table, door, window, bookshelf, picture, counter, desk, curtain, refrigerator,
          shower_curtain, toilet, sink, bathtub, trash_bin]
data: {points: 50000, thin: false}
augmentation: {turn_step: 180, turn_jitter: 5, any_turn: 0, scale: 0, shift: 0, lift: 0, tilt: 0, axis_aligned: true}
optimiser: {rate: 2.0e-3, decoder_rate: 1.0e-4, final_rate: 1.0e-6, weight_decay: 5.0e-4, betas: [0.9, 0.999],
            muon: false, clip: 0.1, warm_up: 0, decay: cosine}
