# The release recipe.
minutes: 1.4
batch: 64
optimiser: {rate: 1.2e-3, weight_decay: 0.01, clip: 1, warm_up: 0.03}
