# DOCTR as published; where the paper is silent, as Mask3D.
preset: paper
epochs: 600
batch: 5
data: {points: 250000, thin: false, objects: 100}
augmentation: {any_turn: 1, scale: 0.1, shift: 0, lift: 0, tilt: 0, elastic: [[0.2, 0.4], [0.8, 1.6]]}
optimiser: {rate: 1.0e-4, final_rate: 1.0e-6, weight_decay: 0.01, betas: [0.9, 0.999], muon: false, clip: 1000,
            warm_up: 0.3, decay: cosine}
