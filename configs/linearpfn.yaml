# The pair network, which learns the paper's posterior from raw rows: under an hour on two cores.
# This config made the shipped weights "pair". docs/configs.md explains every key.
seed: 0
run_dir: runs/linearpfn
steps_per_epoch: 1000
workers: 1
threads: 1

prior:
  name: linear_pfn
  batches_for: ${network.name}
  # These keys decide only where the network practises. The posterior that it learns is the paper's.
  oddities: 0.7
  strays: 0.1
  rows: [16, 2500]
  rows_power: -1.1
  predictors: [1, 30]
  predictors_power: -0.4
  query_rows: 24
  batch_size: 32
  batch_effects: 1200
  outcomes_per_table: 4
  label_sweeps: 48
  label_jumps: 4

network:
  name: pair
  width: 48
  fits: 6
  blocks: 8

loss:
  predictive: 0.3
  selection: 1.0
  coefficients: 1.0
  drafts: 0.05
  balanced: true

optimizer:
  adamw: {lr: 0.0025, betas: [0.9, 0.99]}
  muon: {lr: 0.006, momentum: 0.9, weight_decay: 0.01}
  warmup_steps: 30
  decay: linear
  decay_share: 0.8

validation:  # the panel of every epoch; `validate` uses the full one
  rows: [32, 128, 512]
  predictors: [3, 5, 10]

trainer:
  max_epochs: 16
  gradient_clip_val: 1.0
