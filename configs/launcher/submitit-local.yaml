# @package _global_
# The Slurm launcher's machinery on this machine, for trying it out.
defaults:
  - override /hydra/launcher: submitit_local

hydra:
  launcher:
    timeout_min: 10080
