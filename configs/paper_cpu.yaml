# A delta on linearpfn_paper.yaml: a small cell transformer on small tables, for two CPU cores.
run_dir: runs/paper_cpu
steps_per_epoch: 1000
workers: 0
threads: 1  # tensors this small gain nothing from a second core

prior:
  rows: [30, 180]
  rows_power: -1.0
  predictors: [2, 5]
  query_share: [0.2, 0.4]
  batch_size: 8
  label_sweeps: 32

network: {checkpointing: false, width: 32, heads: 2, mlp_width: 64, blocks: 3, head_width: 64, bins: 128}

loss: {selection: 2.0, coefficients: 20.0}

optimizer:
  muon: {lr: 0.007, momentum: 0.95, weight_decay: 0.01}
  adamw: {lr: 0.003, betas: [0.9, 0.99]}
  warmup_steps: 100

validation:
  rows: [32, 128]
  predictors: [3, 5]

trainer:
  max_epochs: 15
  accumulate_grad_batches: 1
  precision: 32-true
