# coef_r no longer applies.
run_dir: runs/no_coefficient_loss
loss:
  coefficients: 0.0
