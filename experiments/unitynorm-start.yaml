title: "Control: UnityNorm's standardisation by the graph"
caption: >-
  Not in the paper. UnityNorm learns a mix of four standardisations. Its authors start all four weights at 1, and so does
  Table 2, whose runs the first row shares. The second row starts the graph's weight at 0, and is free to learn it.
seeds: 3
arms:
  from-zero: {title: "UnityNorm, the graph's weight from 0", norm: unitynorm, set: {norm.graph_weight: 0}}
grids:
  - {dataset: [ogbg-moltoxcast], model: [gcn], layers: [4, 16], norm: [unitynorm, from-zero]}
  - {dataset: [zinc], model: [gcn], layers: [32], norm: [unitynorm, from-zero]}
rows: [norm]
columns: [dataset, layers]
