title: "Stand-in: link prediction on Coauthor-CS"
caption: >-
  Not in the paper. A smaller co-authorship graph takes the place of ogbl-collab, with Table 3's settings for it.
  It does not test the paper's claim on link tasks.
seeds: 3
arms:
  as-written: {title: The paper's layer, set: {norm.node_norm: false, factor.formula: paper}}
  nodenorm-batchnorm: {title: NodeNorm + BatchNorm, norm: nodenorm, set: {norm.then_batchnorm: true}}
grids:
  - dataset: [coauthor-cs]
    model: [gcn]
    layers: [4, 16]
    norm: [none, batchnorm, supernorm, as-written, nodenorm-batchnorm]
evidence:
  - {against: [none, batchnorm, as-written, nodenorm-batchnorm]}
