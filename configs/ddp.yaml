# A delta on any config: all visible GPUs. The effect network ignores bf16, which is too coarse
# for its solves. To keep every GPU busy, make accumulate_grad_batches a multiple of their number.
trainer:
  accelerator: auto
  devices: auto
  strategy: ddp
  precision: bf16-mixed
