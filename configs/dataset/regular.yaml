# @package _global_
defaults:
  - /protocol/graphs
  - _self_

dataset:
  name: regular
# Our choice, for the demo. Without dropout, only a norm can make two nodes differ.
model:
  dropout: 0
  width: 64
trainer:
  epochs: 20
