run_dir: runs/logistic
steps_per_epoch: 500
prior:
  name: examples.logistic_prior:LogisticPrior
trainer:
  max_epochs: 4
  gradient_clip_val: 1.0
