title: "Control: what gives the gain on molecules?"
caption: >-
  Not in the paper. The settings are Table 2's, and so are the runs of the paper's norms with mean pooling. Mean
  pooling hides a molecule's size from the network. SuperNorm, the size as an input and sum pooling each reveal it.
seeds: 3
arms:
  degree: {title: Degree as the factor, set: {factor.source: degree}}
  graphnorm: {title: GraphNorm, norm: graphnorm, set: {norm.mean_scale: 0}}
  as-written: {title: The paper's layer, set: {factor.formula: paper}}
networks:
  gcn-sum: {title: GCN with sum pooling, model: gcn, set: {model.pooling: sum}}
grids:
  - dataset: &both [ogbg-moltoxcast, zinc]
    model: [gcn]
    layers: [4]
    norm: [none, graphnorm, exprenorm, batchnorm, batchnorm-size, degree, as-written, supernorm]
  - {dataset: *both, model: [gcn-sum], layers: [4], norm: [batchnorm, supernorm]}
columns: [dataset]
evidence:
  - {claim: best-on-graphs, against: [batchnorm-size, degree]}
  - {claim: best-on-graphs, centre: as-written, against: [none, graphnorm, exprenorm, batchnorm, batchnorm-size, degree]}
