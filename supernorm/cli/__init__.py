"""The `supernorm` command: the only place that knows Hydra."""
