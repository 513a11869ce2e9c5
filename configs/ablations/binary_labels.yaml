# The drawn active set and coefficients as labels, without averaging by Gibbs sweeps.
run_dir: runs/binary_labels
prior:
  label_sweeps: 0
