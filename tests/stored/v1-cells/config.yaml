format_version: 1
seed: 0
run_dir: run
steps_per_epoch: 30
workers: 0
threads: 1
optimizer:
  adamw:
    lr: 0.003
    betas:
    - 0.9
    - 0.99
    weight_decay: 0.01
  muon:
    enabled: true
    lr: 0.007
    momentum: 0.95
    weight_decay: 0.01
    newton_schulz_steps: 5
  warmup_steps: 3
  decay: cosine
  decay_share: 1.0
trainer:
  max_epochs: 2
  accumulate_grad_batches: 1
  gradient_clip_val: 2.0
  precision: 32-true
  log_every_n_steps: 1
  max_steps: 30
  enable_progress_bar: false
  accelerator: cpu
prior:
  name: linear_pfn
  model:
    noise_shape: 3.0
    noise_scale: 1.0
    intercept_variance: 0.25
    slab_median: 0.15
    slab_log_sd: 0.6
    slab_range:
    - 0.01
    - 1.5
    interaction_ratio: 0.5
    active:
      count_scheme_probability: 0.5
      main:
        none_probability: 0.09
        mean_count: 3.5
        rate:
        - 0.02
        - 0.6
      interactions:
        none_probability: 0.5
        mean_count: 1.5
        rate:
        - 0.05
        - 0.4
  columns:
    no_factors_probability: 0.15
    factor_share:
    - 1.5
    - 3.0
    columns_per_factor: 3
    communality:
      mean:
      - 0.1
      - 0.92
      cap: 0.98
    high_communality:
      mean:
      - 0.9
      - 0.995
      cap: 0.995
    high_communality_probability: 0.15
    concentration:
    - 4.0
    - 40.0
    primary_share: 0.85
    negative_loading_probability: 0.3
    generic_loading: 0.35
    marginals:
      weights:
        gaussian: 0.6
        likert: 0.2
        binary: 0.1
        count: 0.05
        skewed: 0.05
      likert_levels:
      - 2
      - 7
      binary_rate:
      - 0.2
      - 0.5
      count_mean:
      - 0.5
      - 10.0
      poisson_probability: 0.5
      count_size:
      - 1.0
      - 5.0
      lognormal_probability: 0.5
      lognormal_sigma:
      - 0.4
      - 1.0
  oddities: 0.0
  rows:
  - 30
  - 180
  rows_power: -1.0
  predictors:
  - 2
  - 5
  predictors_power: 0.0
  query_rows: 32
  query_share:
  - 0.2
  - 0.4
  batch_size: 8
  batch_effects: null
  outcomes_per_table: 1
  label_sweeps: 32
network:
  name: cell_transformer
  width: 8
  heads: 2
  mlp_width: 8
  blocks: 1
  head_width: 8
  bins: 16
  y_limit: 8.0
  tail_scale: 1.0
  row_products: true
loss:
  predictive: 1.0
  selection: 2.0
  coefficients: 20.0
  drafts: 0.0
  balanced: false
validation:
  rows:
  - 32
  predictors:
  - 3
  datasets: 30
