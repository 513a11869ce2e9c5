format_version: 1
seed: 0
run_dir: run
steps_per_epoch: 30
workers: 0
threads: 1
optimizer:
  adamw:
    lr: 0.002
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
  decay: linear
  decay_share: 0.85
trainer:
  max_epochs: 2
  gradient_clip_val: 0.5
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
  oddities: 0.6
  rows:
  - 20
  - 2000
  rows_power: -0.8
  predictors:
  - 2
  - 5
  predictors_power: -0.6
  query_rows: 16
  query_share: null
  batch_size: 32
  batch_effects: 2000
  outcomes_per_table: 4
  label_sweeps: 48
network:
  name: effect
  width: 8
  layers: 2
loss:
  predictive: 0.1
  selection: 1.0
  coefficients: 2.0
  drafts: 0.05
  balanced: true
validation:
  rows:
  - 32
  predictors:
  - 3
  datasets: 30
