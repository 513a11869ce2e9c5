format_version: 1
seed: 0
run_dir: run
init_from: null
steps_per_epoch: 30
workers: 0
threads: 1
optimizer:
  adamw:
    lr: 0.002
    betas:
    - 0.9
    - 0.99
    weight_decay: 0.01
  muon:
    enabled: true
    lr: 0.006
    momentum: 0.95
    weight_decay: 0.01
    newton_schulz_steps: 5
    float32: false
  warmup_steps: 2
  decay: linear
  decay_share: 0.7
trainer:
  max_epochs: 2
  gradient_clip_val: 1.0
  max_steps: 30
  enable_progress_bar: false
prior:
  name: tabular_pfn
  rows:
  - 16
  - 200
  features:
  - 2
  - 40
  classes:
  - 2
  - 6
  layers:
  - 1
  - 3
  query_rows: 48
  batch_size: 4
network:
  name: row_transformer
  width: 8
  heads: 2
  mlp_width: 8
  blocks: 1
  max_features: 40
  max_classes: 6
loss: {}
validation:
  batches: 2
