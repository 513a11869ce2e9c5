format_version: 1
seed: 0
run_dir: v2-flow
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
  name: simulators:Shifted
network:
  name: row_transformer
  width: 8
  heads: 2
  mlp_width: 8
  blocks: 1
  head: flow
  components: 6
  transforms: 1
loss: {}
validation:
  batches: 2
