format_version: 1
seed: 0
run_dir: run
init_from: null
steps_per_epoch: 30
workers: 0
threads: 1
optimizer:
  adamw:
    lr: 0.004
    betas:
    - 0.9
    - 0.99
    weight_decay: 0.01
  muon:
    enabled: true
    lr: 0.01
    momentum: 0.9
    weight_decay: 0.01
    newton_schulz_steps: 5
    float32: false
  warmup_steps: 2
  decay: linear
  decay_share: 0.8
trainer:
  max_epochs: 2
  gradient_clip_val: 1.0
  max_steps: 30
  enable_progress_bar: false
prior:
  name: examples.outlier_prior:OutlierPrior
  rows:
  - 30
  - 150
  columns:
  - 2
  - 6
  rate:
  - 0.2
  - 0.7
  effect_sd: 0.6
  df: 4.0
  most_outliers: 0.1
  outlier_sd: 10.0
  batch_size: 4
network:
  name: pair
  width: 8
  fits: 2
  blocks: 2
  symmetric: true
loss:
  selection: 1.0
  values: 1.0
  predictive: 0.3
  drafts: 0.1
validation:
  batches: 2
