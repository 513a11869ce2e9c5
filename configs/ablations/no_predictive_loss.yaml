# The paper's own ablation. Headroom and coverage no longer apply.
run_dir: runs/no_predictive_loss
loss:
  predictive: 0.0
