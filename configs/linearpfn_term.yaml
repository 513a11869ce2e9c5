# The term network, which answers any question: under two hours on two cores.
# This config made the default weights. docs/configs.md explains every key.
seed: 0
run_dir: runs/linearpfn_term
steps_per_epoch: 1000
workers: 2
threads: 1

prior:
  name: linear_pfn
  batches_for: ${network.name}
  # These keys decide only where the network practises. What it learns is each question's posterior.
  oddities: 0.8
  strays: 0.45
  rows: [10, 1000000]
  predictors: [1, 40]
  focus: {share: 0.88, rows: [15, 1500], predictors: [5, 32]}
  drawn_rows: 1000
  rows_power: -0.9
  predictors_power: -0.3
  query_rows: 8
  batch_size: 24
  batch_effects: 5000
  outcomes_per_table: 4
  label_sweeps: 192
  label_jumps: 48

network:
  name: term
  width: 48
  layers: 4

loss:
  predictive: 0.05
  selection: 1.0
  coefficients: 0.1
  drafts: 0.3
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
  max_epochs: 10
  gradient_clip_val: 0.5
