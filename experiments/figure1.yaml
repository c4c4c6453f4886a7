title: "Figure 1: two limits of message passing"
caption: >-
  (a) Two different 4-regular graphs, which 1-WL cannot tell apart. (b) t-SNE of a GCN's embeddings of Cora's first
  three classes, without a norm.
draw: limits
seeds: 1
keep: [embeddings]
grids:
  - {dataset: [cora], model: [gcn], layers: [2, 32], norm: [none]}
