run_dir: runs/outliers
steps_per_epoch: 500
prior:
  name: examples.outlier_prior:OutlierPrior
network:
  symmetric: true
optimizer:
  muon: {lr: 0.01, momentum: 0.9, weight_decay: 0.01}
  adamw: {lr: 0.004, betas: [0.9, 0.99]}
  warmup_steps: 30
  decay: linear
  decay_share: 0.8
validation:
  batches: 40
trainer:
  max_epochs: 8
  gradient_clip_val: 1.0
