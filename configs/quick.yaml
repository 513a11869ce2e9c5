# A delta on linearpfn.yaml that passes the six criteria within five minutes on two cores.
run_dir: runs/quick
steps_per_epoch: 400
validation:
  rows: [32, 128, 512, 1024, 2000]  # so that every criterion but coverage is the full panel's
trainer:
  max_epochs: 3
