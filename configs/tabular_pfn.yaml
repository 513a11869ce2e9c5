# The shipped classifier for small tables, on a CPU.
run_dir: runs/tabular_pfn
steps_per_epoch: 2000
threads: 1

prior:
  name: tabular_pfn

optimizer:
  adamw: {lr: 0.002, betas: [0.9, 0.99]}
  muon: {lr: 0.006, momentum: 0.95, weight_decay: 0.01}
  decay: linear
  decay_share: 0.7

trainer:
  max_epochs: 17
  gradient_clip_val: 1.0
