# See docs/recipes.md for the sources, and for what our networks do otherwise.
title: Does SuperNorm help today's networks?
caption: >-
  Not in the paper. The GINE is our own choice. The other networks are published ones that were tuned with BatchNorm, and
  they keep those settings, except that GIN+ trains for 300 epochs, not 2,000; modern-full has it at full length. On the two node
  tasks, SuperNorm standardises each node first, as the authors' code does, and one more arm leaves that step out. On
  Minesweeper, LayerNorm learns nothing at the published learning rate, so it also runs at a tenth of it.
published_by: >-
  Luo, Shi and Wu (NeurIPS 2024) for Minesweeper and Squirrel, and Bruns's tiny-GIN-for-ogbg-molhiv
seeds: 3
arms:
  degree: {title: Degree as the factor, set: {factor.source: degree}}
  no-node-step: {title: "SuperNorm, no per-node step", set: {norm.node_norm: false}}
  layernorm-slow: {title: "LayerNorm, a tenth of the rate", norm: layernorm, set: {trainer.lr: 1e-3}}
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
  tiny-gin:
    title: Tiny GIN
    model: gin
    set:
      model.width: 64
      model.input_stage: linear
      model.input_dropout: 0
      model.dropout: 0.5
      model.bare_last_block: true
      model.pooling: sum
      model.pooled_dropout: 0.5
      model.head_width: 64
      trainer.lr: 1e-3
      trainer.weight_decay: 1e-6
      trainer.schedule: constant
      trainer.batch_size: 32
      trainer.epochs: 50
      trainer.first_selectable: 0
  gine-short:
    title: Shortened GINE
    model: gine
    set: &gine
      model.width: 64
      model.input_stage: linear
      model.skip: every
      model.dropout: 0
      model.head_dropout: 0
      model.pooling: sum
      trainer.optimizer: adamw
      trainer.weight_decay: 1e-5
      trainer.lr: 2e-3
      trainer.schedule: cosine
      trainer.warmup: 30
      trainer.batch_size: 32
      trainer.epochs: 300
      trainer.first_selectable: 0
  gin-plus-short:
    title: Shortened GIN+
    model: gine
    set:
      <<: *gine
      model.width: 80
      model.feedforward: true
      model.rwse: 20
      model.head_layers: 2
      trainer.lr: 1e-3
      trainer.warmup: 8 # the source's 50 of 2,000, in step
grids:
  - dataset: [minesweeper]
    model: [residual-gcn]
    layers: [12]
    norm: [batchnorm, supernorm, no-node-step, degree, layernorm, layernorm-slow]
    set: {model.width: 64, model.dropout: 0.2, trainer.epochs: 2000}
    splits: 3
    seeds: 1
  - dataset: [squirrel]
    model: [residual-gcn]
    layers: [4]
    norm: [batchnorm, supernorm, no-node-step, degree, layernorm]
    set: {model.width: 256, model.dropout: 0.7, trainer.weight_decay: 5e-4, trainer.epochs: 500}
    splits: 10
    seeds: 1
  - {dataset: [ogbg-molhiv], model: [tiny-gin], layers: [2], norm: &arms [batchnorm, supernorm, degree, layernorm], seeds: 10}
  - {dataset: [zinc], model: [gine-short], layers: [8], norm: *arms}
  - {dataset: [zinc], model: [gin-plus-short], layers: [12], norm: *arms}
rows: [norm]
columns: [dataset, model, layers]
evidence:
  - {against: [batchnorm, no-node-step, degree, layernorm, layernorm-slow]}
paper: |
  dataset,norm,split,metric,mean,std
  minesweeper,batchnorm,test,rocauc,97.86,0.24
  squirrel,batchnorm,test,accuracy,45.01,1.63
  ogbg-molhiv,batchnorm,test,rocauc,78.35,1.25
