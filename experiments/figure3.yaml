title: "Figure 3: learning curves of one-layer networks on IMDB-BINARY"
caption: On Table 1's split, without warm-up. The plain MLP cannot see the graph, so only rounding moves its ROC-AUC from 50.
draw: learning-curves
keep: [curves]
grids:
  - dataset: [imdb-binary]
    model: [mlp, gin]
    layers: [1]
    norm: [none, supernorm]
    set: {dataset.split: reconstructed, trainer.epochs: 151, trainer.warmup: 0}
