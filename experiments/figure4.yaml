title: "Figure 4: GCN on Cora as it deepens"
caption: >-
  SuperNorm is the layer of the authors' code, which first standardises each node as NodeNorm does. Two lines are not in
  the paper: its layer as it is written, without that step, and the step followed by plain BatchNorm.
  The distances are mean squared distances between the head's inputs, scaled to unit length, at the selected epoch.
  The paper does not define them, so only their trends compare.
draw: depth
keep: [distances]
arms:
  as-written: {title: The paper's layer, set: {norm.node_norm: false, factor.formula: paper}}
  nodenorm-batchnorm: {title: NodeNorm + BatchNorm, norm: nodenorm, set: {norm.then_batchnorm: true}}
grids:
  - dataset: [cora]
    model: [gcn]
    layers: [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32]
    norm: [pairnorm, nodenorm, meannorm, groupnorm, batchnorm, supernorm]
  - {dataset: [cora], model: [gcn], layers: [4, 8, 16, 24, 32], norm: [as-written, nodenorm-batchnorm]}
evidence:
  - &deep
    claim: less-over-smoothing
    against: [pairnorm, nodenorm, meannorm, groupnorm, batchnorm, nodenorm-batchnorm]
    where: {layers: [16, 32]}
  - {<<: *deep, centre: as-written}
