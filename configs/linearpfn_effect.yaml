# The effect network, which answers only the paper's question: under two hours on two cores.
# This config made linearpfn.safetensors.
seed: 0
run_dir: runs/linearpfn_effect
steps_per_epoch: 1000
workers: 1

prior:
  name: linear_pfn
  # These keys decide only where the network practises. The posterior that it learns is the paper's.
  oddities: 0.8
  strays: 0.4
  rows: [10, 1000000]
  predictors: [1, 40]
  focus: {share: 0.85, rows: [10, 2000], predictors: [2, 30]}
  drawn_rows: 2000
  rows_power: -0.7
  predictors_power: -0.6
  query_rows: 16
  batch_size: 32
  batch_effects: 2000
  outcomes_per_table: 4
  label_sweeps: 96
  label_jumps: 16

network:
  name: effect
  width: 48
  layers: 6

loss:
  predictive: 0.05
  selection: 1.0
  coefficients: 2.0
  drafts: 0.03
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
