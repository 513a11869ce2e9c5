# A delta on linearpfn.yaml that passes the six criteria in about ten minutes on two cores.
run_dir: runs/quick
steps_per_epoch: 200
prior:
  focus: {share: 0.6, rows: [20, 2000], predictors: [2, 7]}
optimizer:
  adamw: {lr: 0.004}
  muon: {lr: 0.01}
trainer:
  max_epochs: 12
