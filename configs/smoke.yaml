# A delta on linearpfn.yaml that runs every part in seconds. It is too short to pass the criteria.
run_dir: runs/smoke
steps_per_epoch: 5
workers: 0
prior: {strays: 0, label_jumps: 0}  # which spares compiling a part of the sampler
optimizer:
  warmup_steps: 3
validation:
  rows: [32]
  predictors: [3]
  datasets: 30
trainer:
  max_epochs: 3
  log_every_n_steps: 1
