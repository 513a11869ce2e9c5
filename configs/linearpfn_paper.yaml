# The paper's own network, prior and recipe. It needs GPUs: add ddp.yaml for more than one.
# Keys that equal their defaults are spelt out, so that this also works on top of linearpfn.yaml.
seed: 0
run_dir: runs/linearpfn_paper
steps_per_epoch: 500
workers: 6
threads: null

prior:
  name: linear_pfn
  batches_for: effect
  oddities: 0.0
  strays: 0.0
  focus: {share: 0.0, rows: [20, 2000], predictors: [2, 30]}
  drawn_rows: null
  rows: [20, 2000]  # queries included
  rows_power: 0.0
  predictors: [2, 30]
  predictors_power: 0.0
  query_share: [0.1, 0.5]
  batch_size: 4
  batch_effects: null
  outcomes_per_table: 1
  label_sweeps: 0
  label_jumps: 0

network:
  name: cell_transformer
  width: 512
  heads: 16
  mlp_width: 1024
  blocks: 8
  head_width: 1024
  bins: 512
  checkpointing: true

loss: {predictive: 1.0, selection: 1.0, coefficients: 1.0, drafts: 0.0, balanced: false}

optimizer:
  muon: {lr: 0.02, momentum: 0.96, weight_decay: 0.1, newton_schulz_steps: 5, float32: true}
  adamw: {lr: 0.001, betas: [0.9, 0.999], weight_decay: 0.01}
  warmup_steps: 4000
  decay: cosine
  decay_share: 1.0

validation:
  rows: [32, 128, 512]
  predictors: [3, 5, 10]

trainer:
  max_epochs: 75  # 37,500 steps
  accumulate_grad_batches: 16  # over all GPUs
  gradient_clip_val: 2.0
  precision: bf16-mixed
