# A delta on linearpfn.yaml that passes the six criteria within five minutes on two cores.
run_dir: runs/quick
steps_per_epoch: 400
trainer:
  max_epochs: 3
