# See docs/recipes.md for the sources, and for what our networks do otherwise.
title: Does SuperNorm help today's networks? ZINC at full length
caption: Not in the paper. Each run takes hours on a CPU; the experiment modern has shorter ones.
seeds: 3
tune_seeds: 1
arms:
  degree: {title: Degree as the factor, set: {factor.source: degree}}
networks:
  tuned-gine:
    title: GINE, 1,000 epochs
    model: gine
    set: &gine
      model.input_stage: linear
      model.skip: every
      model.dropout: 0
      model.head_dropout: 0
      model.pooling: sum
      trainer.lr: 1e-3
      trainer.schedule: cosine
      trainer.batch_size: 64
      trainer.epochs: 1000
      trainer.first_selectable: 0
  gin-plus:
    title: GIN+, 2,000 epochs
    model: gine
    set:
      <<: *gine
      model.width: 80
      model.feedforward: true
      model.rwse: 20
      model.head_layers: 2
      trainer.optimizer: adamw
      trainer.weight_decay: 1e-5
      trainer.warmup: 50
      trainer.batch_size: 32
      trainer.epochs: 2000
grids:
  - dataset: [zinc]
    model: [tuned-gine]
    layers: [6] # at most
    norm: &arms [batchnorm, supernorm, degree, layernorm]
    tune: {model.layers: [2, 3, 4, 6], model.width: [64, 128]}
  - {dataset: [zinc], model: [gin-plus], layers: [12], norm: *arms}
rows: [norm]
columns: [dataset, model]
evidence:
  - {against: [batchnorm, degree, layernorm]}
