# A delta on linearpfn.yaml that passes the six criteria within five minutes on two cores.
run_dir: runs/quick
steps_per_epoch: 150
prior: {label_sweeps: 64, label_jumps: 16}
optimizer:
  muon: {lr: 0.003}
  warmup_steps: 20
validation:
  rows: [32, 128, 512, 1024, 2000]  # so that every criterion but coverage is the full panel's
trainer:
  max_epochs: 2
