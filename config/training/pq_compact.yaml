# The release recipe. What it leaves out has the defaults, which suit the compact preset.
minutes: 20
batch: 64
checkpoint_minutes: 7
data: {follow: 14000}
optimiser: {rate: 2.5e-3}
