# @package _global_
defaults:
  - nodes
  - _self_

model:
  dropout: 0
trainer:
  batch_size: 65536
