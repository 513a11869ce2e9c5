# For the cell transformer only: a pair is summarized from its columns' means alone.
run_dir: runs/no_row_products
network:
  row_products: false
