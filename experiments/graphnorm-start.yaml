title: "Control: where GraphNorm's mean scale starts"
caption: >-
  Not in the paper. GraphNorm's authors start the scale at 1, and SuperNorm's code at 0. The first row is the runs of
  Table 2 (ogbg-moltoxcast) and of Table 4 (ZINC).
seeds: 3
arms:
  from-zero: {title: "GraphNorm, from 0", norm: graphnorm, set: {norm.mean_scale: 0}}
grids:
  - {dataset: [ogbg-moltoxcast], model: [gcn], layers: [4], norm: [graphnorm, from-zero]}
  - dataset: [zinc]
    model: [gcn]
    layers: [4]
    norm: [graphnorm, from-zero]
    set: {model.skip: residual, model.width: 145, model.dropout: 0}
rows: [norm]
columns: [dataset]
