title: "Control: input dropout in evaluation"
caption: >-
  Not in the paper. Table 1's four-layer networks drop entries of their all-ones input, here at the rate 0.4. The
  authors' code does so in evaluation too. With dropout in training only, a network meets an input that it never saw.
seeds: 3
arms:
  batchnorm-training: {title: "BatchNorm, in training only", norm: batchnorm, set: &off {model.drop_ones_in_evaluation: false}}
  supernorm-training: {title: "SuperNorm, in training only", set: *off}
grids:
  - dataset: [imdb-binary]
    model: [gcn]
    layers: [4]
    norm: [batchnorm, batchnorm-training, supernorm, supernorm-training]
    set: {model.input_dropout: 0.4}
rows: [norm]
columns: []
values: [test, valid, valid_loss]
