# The BSP-Net VAE that DOCTR takes from DIMR. A cosine replaces its halving of the rate every 200 epochs.
preset: paper
epochs: 900
batch: 16
optimiser: {rate: 1.0e-4, final_rate: 6.0e-6, weight_decay: 0, betas: [0.9, 0.999], muon: false, clip: 1000,
            warm_up: 0, decay: cosine}
