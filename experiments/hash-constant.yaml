title: "Control: does the hash constant matter?"
caption: Not in the paper, which tries p from 0.01 to 0.09 and releases 0.01.
seeds: 5
arms:
  supernorm: {title: p = 0.01}
  p05: {title: p = 0.05, set: {factor.p: 0.05}}
  p09: {title: p = 0.09, set: {factor.p: 0.09}}
grids:
  - {dataset: [cora], model: [gcn], layers: [4, 16], norm: &arms [supernorm, p05, p09]}
  - {dataset: [imdb-binary], model: [mlp], layers: [1], norm: *arms}
rows: [norm]
columns: [dataset, model, layers]
