# @package _global_
trainer:
  lr: 1e-3
  batch_size: 128
  first_selectable: ${shortened:50,450,${.epochs}}
