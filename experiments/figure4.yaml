title: "Figure 4: GCN on Cora as it deepens"
caption: >-
  The distances are mean squared distances between the head's inputs, scaled to unit length, at the selected epoch.
  The paper does not define them, so only their trends compare.
draw: depth
keep: [distances]
grids:
  - dataset: [cora]
    model: [gcn]
    layers: [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32]
    norm: [pairnorm, nodenorm, meannorm, groupnorm, batchnorm, supernorm]
evidence:
  - {claim: less-over-smoothing, against: [pairnorm, nodenorm, meannorm, groupnorm, batchnorm], where: {layers: [16, 32]}}
