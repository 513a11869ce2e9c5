format_version: 1
seed: 0
run_dir: v2-sine
init_from: null
steps_per_epoch: 1000
workers: 0
threads: null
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
  max_steps: 30
  enable_progress_bar: false
  logger: false
prior:
  name: examples.sine_prior:SinePrior
  noise_sd: 0.1
  max_frequency: 4.0
  batch_size: 16
network:
  name: cell_transformer
  width: 8
  heads: 2
  mlp_width: 8
  blocks: 1
  bins: 16
  borders: equal
  checkpointing: false
loss: {}
validation:
  batches: 2
