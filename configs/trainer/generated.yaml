# @package _global_
# A few epochs of a narrow network on tiny random data, for tests.
dataset:
  generated: true
model:
  width: 16
trainer:
  epochs: 3
method:
  folds: 2
  trees: 5
