# @package _global_
# A few epochs on a slice of the real data: it shows that a run works, and nothing about the paper.
dataset:
  limit: 300
trainer:
  epochs: 3
method:
  folds: 3
  trees: 20
  walk_length: 16
  walks: 1
  walk_epochs: 1
