title: "Figure 5: t-SNE of a 32-layer GCN's embeddings of Cora"
caption: The head's input for all nodes of the first three classes, at the selected epoch of seed 0.
draw: embeddings
seeds: 1
keep: [embeddings]
grids:
  - {dataset: [cora], model: [gcn], layers: [32], norm: [pairnorm, nodenorm, meannorm, groupnorm, batchnorm, supernorm]}
