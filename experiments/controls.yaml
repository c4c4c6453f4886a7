title: "Control: what does the work?"
caption: >-
  Not in the paper. The constant factor is the training mean, so it still tells a graph's size. The released layer
  standardises each node on Cora but not on IMDB-BINARY, where leaving that step out changes nothing.
seeds: 5
arms:
  constant: {title: Constant factor, set: {factor.source: constant}}
  shuffled: {title: Shuffled factors, set: {factor.source: shuffled}}
  degree: {title: Degree as the factor, set: {factor.source: degree}}
  no-node-step: {title: No per-node step, set: {norm.node_norm: false}}
  as-written: {title: The paper's layer, set: {norm.node_norm: false, factor.formula: paper}}
  nodenorm-batchnorm: {title: NodeNorm + BatchNorm, norm: nodenorm, set: {norm.then_batchnorm: true}}
grids:
  - dataset: [cora]
    model: [gcn]
    layers: [4, 16]
    norm: &arms [supernorm, constant, shuffled, degree, no-node-step, as-written, nodenorm-batchnorm, batchnorm]
  - {dataset: [imdb-binary], model: [mlp], layers: [1], norm: *arms}
rows: [norm]
columns: [dataset, model, layers]
evidence:
  - {against: [constant, shuffled, degree, nodenorm-batchnorm, batchnorm]}
  # Figure 4 has the runs of NodeNorm + BatchNorm, which count there.
  - {claim: less-over-smoothing, against: [constant, shuffled, degree], where: {layers: [16]}}
