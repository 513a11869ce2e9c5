format_version: 1
seed: 0
run_dir: run
init_from: null
steps_per_epoch: 30
workers: 0
threads: 1
optimizer:
  adamw:
    lr: 0.001
    betas:
    - 0.9
    - 0.999
    weight_decay: 0.01
  muon:
    enabled: true
    lr: 0.02
    momentum: 0.96
    weight_decay: 0.1
    newton_schulz_steps: 5
    float32: false
  warmup_steps: 2
  decay: cosine
  decay_share: 1.0
trainer:
  max_epochs: 2
  gradient_clip_val: 1.0
  max_steps: 30
  enable_progress_bar: false
prior:
  name: examples.logistic_prior:LogisticPrior
  features: 2
  classes: 3
  weight_sd: 2.0
  batch_size: 4
network:
  name: cell_transformer
  width: 8
  heads: 2
  mlp_width: 8
  blocks: 1
  max_classes: 10
  checkpointing: false
loss: {}
validation:
  batches: 2
