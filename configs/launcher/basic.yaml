# @package _global_
# One job at a time, in this process.
