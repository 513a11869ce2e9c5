format_version: 1
seed: 0
run_dir: run
init_from: null
steps_per_epoch: 10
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
    float32: false
  warmup_steps: 3
  decay: linear
  decay_share: 0.85
trainer:
  max_epochs: 4
  gradient_clip_val: 0.5
  log_every_n_steps: 1
  max_steps: 30
  accelerator: cpu
  enable_progress_bar: false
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
      curve_rate:
      - 0.02
      - 0.9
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
  oddities: 0.8
  strays: 0.0
  rows:
  - 10
  - 1000000
  rows_power: -0.9
  predictors:
  - 2
  - 6
  predictors_power: -0.3
  focus:
    share: 0.88
    rows:
    - 15
    - 1500
    predictors:
    - 2
    - 6
  drawn_rows: 1000
  query_rows: 8
  query_share: null
  batch_size: 4
  batch_effects: 5000
  outcomes_per_table: 4
  label_sweeps: 192
  label_jumps: 0
  batches_for: term
  questions:
    restricted: 0.2
    factors: 0.08
    robust: 0.16
    other_prior: 0.15
    known_noise: 0.04
    traps: 0.1
    wide: 0.02
    wide_predictors:
    - 41
    - 400
network:
  name: term
  width: 9
  layers: 2
loss:
  predictive: 0.05
  selection: 1.0
  coefficients: 0.1
  drafts: 0.3
  balanced: true
validation:
  rows:
  - 32
  predictors:
  - 3
  datasets: 5
