# A Gaussian process on the unit square with little noise, for examples/optimize.py.
run_dir: runs/optimize
steps_per_epoch: 1000
prior:
  name: gp_pfn
  features: [2, 2]
  rows: [3, 30]
  noise_sd: 0.05
  query_rows: 16
optimizer:
  adamw: {lr: 0.003, betas: [0.9, 0.99]}
  muon: {lr: 0.01, momentum: 0.95, weight_decay: 0.01}
trainer:
  max_epochs: 3
  gradient_clip_val: 1.0
