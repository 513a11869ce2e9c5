# AdamW trains the hidden matrices too.
run_dir: runs/adamw_only
optimizer:
  muon:
    enabled: false
