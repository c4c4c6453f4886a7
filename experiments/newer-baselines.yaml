title: "Control: newer norms, and the factor as an input"
caption: >-
  Not in the paper. The settings are Table 2's, and so are the runs of BatchNorm and SuperNorm. GRANOLA is our
  implementation, and nothing is tuned for any norm.
seeds: 3
grids:
  - dataset: [ogbg-moltoxcast, zinc]
    model: [gcn]
    layers: [4]
    norm: [layernorm, instancenorm, granola, batchnorm, batchnorm-size, batchnorm-factor, supernorm]
rows: [norm]
columns: [dataset]
