# supernorm reproduce benchmark +norm._target_=my_norms.Scale; see docs/your-layer.md.
title: "Benchmark: one norm against the stored baselines"
caption: >-
  Not in the paper. The settings are those of Tables 1 to 3, Figure 4 and the experiment modern, except that IMDB-BINARY
  has its default split. Nothing is tuned for any norm.
draw: ranking
seeds: 3
centre: given
baselines: reference
arms:
  given: {title: "", norm: layernorm} # until the command names another
  graphnorm: {title: GraphNorm, norm: graphnorm, set: {norm.mean_scale: 0}} # as in Table 2; the start at 1 is weaker
networks:
  residual-gcn:
    title: Residual GCN
    model: gcn
    set:
      model.input_stage: none
      model.skip: linear
      model.self_term: false
      model.self_loops: true
      trainer.lr: 1e-2
      trainer.schedule: constant
grids:
  - dataset: [ogbg-moltoxcast, zinc]
    model: [gcn]
    layers: [4]
    norm: [none, batchnorm, graphnorm, exprenorm, unitynorm, supernorm, given]
  - {dataset: [imdb-binary], model: [gin], layers: [1], norm: [none, batchnorm, supernorm, given]}
  - dataset: [cora]
    model: [gcn]
    layers: [16]
    norm: [batchnorm, pairnorm, nodenorm, meannorm, groupnorm, supernorm, given]
  - dataset: [pubmed]
    model: [gcn]
    layers: [16]
    norm: [none, batchnorm, pairnorm, nodenorm, meannorm, groupnorm, supernorm, given]
  - dataset: [squirrel]
    model: [residual-gcn]
    layers: [4]
    norm: [batchnorm, supernorm, given]
    set: {model.width: 256, model.dropout: 0.7, trainer.weight_decay: 5e-4, trainer.epochs: 500}
    splits: 3
    seeds: 1
