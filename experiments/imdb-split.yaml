title: "Control: Table 1 on another split"
caption: >-
  Not in the paper. This split follows the paper's text, and breaks ties by index. It shares 83 of its 169 test graphs
  with Table 1's, which follows the authors' code. All else is as in Table 1.
tune_seeds: 1
grids:
  - {dataset: [imdb-binary], model: [mlp, gin], layers: [1], norm: [none, batchnorm, supernorm]}
  - {dataset: [imdb-binary], model: [gsn, graphsnn], layers: [1], norm: [batchnorm]}
  - dataset: [imdb-binary]
    model: [gin, gcn, gat, gsn, graphsnn]
    layers: [4]
    norm: [batchnorm, supernorm]
    tune: {model.input_dropout: [0.3, 0.4, 0.5]}
rows: [layers, model, norm]
columns: []
values: [test, valid]
