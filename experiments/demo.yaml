title: "Demo: GIN on 4-regular graphs that 1-WL cannot tell apart"
caption: >-
  All graphs have 20 nodes, and the label says whether one has many triangles. Chance is a ROC-AUC of 50.
  The constant factor shows that the gain comes from the neighbourhoods, not from the layer's shape.
draw: demo
seeds: 3
keep: [curves]
arms:
  constant: {title: "SuperNorm, constant factor", set: {factor.source: constant}}
grids:
  - {dataset: [regular], model: [gin], layers: [2], norm: [batchnorm, constant, supernorm]}
rows: [norm]
columns: []
