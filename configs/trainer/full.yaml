# @package _global_
# The dataset's own settings, at full length.
