# The first round that took the shipped weights on from 0.1.0, on one CPU core each: PQ for 2,200 steps and DOCTR for 1,400.
init: shipped
batch: 8
keep_norms: true
checkpoint_minutes: 10
data:
  sources: [{path: data/mixed, share: 0.65}, {path: data/robots, share: 0.35}]
optimiser: {rate: 3.0e-4}
