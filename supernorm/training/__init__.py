"""One training loop, the graph, node and link tasks that feed it, and its checkpoints."""
