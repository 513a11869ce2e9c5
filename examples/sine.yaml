run_dir: runs/sine
steps_per_epoch: 400
prior:
  name: examples.sine_prior:SinePrior
trainer:
  max_epochs: 4
