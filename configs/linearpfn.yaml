# The effect network on the paper's prior: about an hour on two cores, or a GPU if there is one.
# This config made the shipped weights. docs/configs.md explains every key.
seed: 0
run_dir: runs/linearpfn
steps_per_epoch: 1000
workers: 1

prior:
  name: linear_pfn
  # These keys decide only where the network practises. The posterior that it learns is the paper's.
  oddities: 0.6
  rows_power: -0.8
  predictors_power: -0.6
  query_rows: 16
  batch_size: 32
  batch_effects: 2000
  outcomes_per_table: 4
  label_sweeps: 48

network:
  name: effect
  width: 48
  layers: 6

loss:
  predictive: 0.1
  selection: 1.0
  coefficients: 2.0
  drafts: 0.05
  balanced: true

optimizer:
  adamw: {lr: 0.002, betas: [0.9, 0.99]}
  muon: {lr: 0.007, momentum: 0.95, weight_decay: 0.01}
  warmup_steps: 50
  decay: linear
  decay_share: 0.85

validation:  # the panel of every epoch; `validate` uses the full one
  rows: [32, 128, 512]
  predictors: [3, 5, 10]

trainer:
  max_epochs: 28
  gradient_clip_val: 0.5
