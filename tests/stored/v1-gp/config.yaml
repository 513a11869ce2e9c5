format_version: 1
seed: 0
run_dir: run
steps_per_epoch: 30
workers: 0
threads: 1
optimizer:
  adamw:
    lr: 0.003
    betas:
    - 0.9
    - 0.99
    weight_decay: 0.01
  muon:
    enabled: true
    lr: 0.01
    momentum: 0.95
    weight_decay: 0.01
    newton_schulz_steps: 5
  warmup_steps: 3
  decay: linear
  decay_share: 0.7
trainer:
  max_epochs: 2
  gradient_clip_val: 1.0
  max_steps: 30
  enable_progress_bar: false
  accelerator: cpu
prior:
  name: gp_pfn
  lengthscale: 0.3
  signal_sd: 1.0
  noise_sd: 0.2
  features:
  - 1
  - 3
  rows:
  - 8
  - 48
  query_rows: 24
  batch_size: 16
network:
  name: cell_transformer
  width: 8
  heads: 2
  mlp_width: 8
  blocks: 1
  bins: 16
loss: {}
validation:
  batches: 2
