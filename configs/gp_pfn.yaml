# Gaussian-process regression with the cell transformer: under ten minutes on two cores.
run_dir: runs/gp_pfn
steps_per_epoch: 1000

prior:
  name: gp_pfn

optimizer:
  adamw: {lr: 0.003, betas: [0.9, 0.99]}
  muon: {lr: 0.01, momentum: 0.95, weight_decay: 0.01}
  decay: linear
  decay_share: 0.7

trainer:
  max_epochs: 5
  gradient_clip_val: 1.0
