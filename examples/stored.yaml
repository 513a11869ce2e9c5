# A flow posterior from saved simulations. benchmarks/two_moons.py writes such a file.
run_dir: runs/stored
steps_per_epoch: 250
prior:
  name: stored
  path: simulations.npz
network:
  head: flow
  blocks: 1
optimizer:
  adamw: {lr: 0.002}
  muon: {lr: 0.005}
trainer:
  max_epochs: 16
  gradient_clip_val: 1.0
