# @package _global_
norm:
  node_norm: true # the released layer does this whenever a batch holds one graph
trainer:
  lr: 1e-2
