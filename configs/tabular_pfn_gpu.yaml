# The classifier at about the first TabPFN's size, for a GPU. Add ddp.yaml for more than one.
run_dir: runs/tabular_pfn_gpu
steps_per_epoch: 2000
workers: 6

prior:
  name: tabular_pfn
  rows: [16, 1024]
  features: [2, 100]
  classes: [2, 10]
  layers: [1, 4]
  query_rows: 128
  batch_size: 32

network:
  width: 512
  heads: 8
  mlp_width: 1024
  blocks: 12
  max_features: 100
  max_classes: 10

optimizer:
  adamw: {lr: 0.0005, betas: [0.9, 0.99]}
  muon: {lr: 0.003, momentum: 0.95, weight_decay: 0.01}
  warmup_steps: 1000
  decay: linear
  decay_share: 0.7

trainer:
  max_epochs: 50
  accumulate_grad_batches: 4  # over all GPUs
  gradient_clip_val: 1.0
  precision: bf16-mixed
