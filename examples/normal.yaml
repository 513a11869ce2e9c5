run_dir: runs/normal
steps_per_epoch: 1000
prior:
  name: examples.normal_prior:NormalPrior
trainer:
  max_epochs: 4
  gradient_clip_val: 1.0
