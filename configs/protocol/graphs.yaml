# @package _global_
# The released program's defaults for IMDB-BINARY; the other TU sets borrow them.
model:
  drop_ones_in_evaluation: true # docs/differences.md says why
trainer:
  lr: 1e-3
  batch_size: 32
  epochs: 200
  patience: 10
  min_lr: 0
