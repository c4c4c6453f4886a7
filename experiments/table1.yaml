title: "Table 1: telling graph structures apart on IMDB-BINARY"
caption: >-
  Nodes have no features. 1-WL already tells all of the set's different graphs apart, so the table is no test of
  expressivity. Many held-out graphs have a twin in the other splits, which ties the validation and test scores together.
  The split is our reconstruction of the authors', who published no indices.
  At four layers the input dropout is chosen per cell, on the validation score of the first seed.
  It stays on in evaluation, as in the authors' code. That code has neither GSN nor GraphSNN, so those rows rest on
  our implementations.
tune_seeds: 1
grids:
  - dataset: [imdb-binary]
    model: [mlp, gin]
    layers: [1]
    norm: [none, batchnorm, supernorm]
    set: &split {dataset.split: reconstructed}
  - {dataset: [imdb-binary], model: [gsn, graphsnn], layers: [1], norm: [batchnorm], set: *split}
  - dataset: [imdb-binary]
    model: [gin, gcn, gat, gsn, graphsnn]
    layers: [4]
    norm: [batchnorm, supernorm]
    set: *split
    tune: {model.input_dropout: [0.3, 0.4, 0.5]}
rows: [layers, model, norm]
columns: []
values: [test, test_loss, valid, valid_loss]
paper: |
  model,layers,norm,split,metric,mean,std
  mlp,1,none,test,rocauc,56.66,1.09
  mlp,1,none,test,loss,0.6961,
  mlp,1,none,valid,rocauc,57.05,0.81
  mlp,1,none,valid,loss,0.6961,
  mlp,1,batchnorm,test,rocauc,56.86,0.72
  mlp,1,batchnorm,test,loss,0.6954,
  mlp,1,batchnorm,valid,rocauc,57.83,0.84
  mlp,1,batchnorm,valid,loss,0.6954,
  mlp,1,supernorm,test,rocauc,78.13,0.45
  mlp,1,supernorm,test,loss,0.5645,
  mlp,1,supernorm,valid,rocauc,78.53,0.50
  mlp,1,supernorm,valid,loss,0.5589,
  gin,1,none,test,rocauc,77.40,0.20
  gin,1,none,test,loss,0.5684,
  gin,1,none,valid,rocauc,77.69,0.13
  gin,1,none,valid,loss,0.5658,
  gin,1,batchnorm,test,rocauc,77.71,0.19
  gin,1,batchnorm,test,loss,0.5655,
  gin,1,batchnorm,valid,rocauc,78.11,0.10
  gin,1,batchnorm,valid,loss,0.5593,
  gin,1,supernorm,test,rocauc,78.22,0.20
  gin,1,supernorm,test,loss,0.5593,
  gin,1,supernorm,valid,rocauc,78.67,0.16
  gin,1,supernorm,valid,loss,0.5588,
  gsn,1,batchnorm,test,rocauc,77.50,0.18
  gsn,1,batchnorm,test,loss,0.5696,
  gsn,1,batchnorm,valid,rocauc,77.54,0.16
  gsn,1,batchnorm,valid,loss,0.5688,
  graphsnn,1,batchnorm,test,rocauc,77.52,0.16
  graphsnn,1,batchnorm,test,loss,0.5691,
  graphsnn,1,batchnorm,valid,rocauc,77.61,0.18
  graphsnn,1,batchnorm,valid,loss,0.5671,
  gin,4,batchnorm,test,rocauc,78.41,0.21
  gin,4,batchnorm,test,loss,0.5625,
  gin,4,batchnorm,valid,rocauc,78.76,0.17
  gin,4,batchnorm,valid,loss,0.5590,
  gin,4,supernorm,test,rocauc,79.52,0.43
  gin,4,supernorm,test,loss,0.5541,
  gin,4,supernorm,valid,rocauc,79.51,0.34
  gin,4,supernorm,valid,loss,0.5523,
  gcn,4,batchnorm,test,rocauc,76.75,1.31
  gcn,4,batchnorm,test,loss,0.5755,
  gcn,4,batchnorm,valid,rocauc,76.96,0.69
  gcn,4,batchnorm,valid,loss,0.5640,
  gcn,4,supernorm,test,rocauc,78.84,0.91
  gcn,4,supernorm,test,loss,0.5594,
  gcn,4,supernorm,valid,rocauc,79.01,0.83
  gcn,4,supernorm,valid,loss,0.5511,
  gat,4,batchnorm,test,rocauc,75.10,1.51
  gat,4,batchnorm,test,loss,0.5866,
  gat,4,batchnorm,valid,rocauc,75.95,1.27
  gat,4,batchnorm,valid,loss,0.5852,
  gat,4,supernorm,test,rocauc,78.73,0.80
  gat,4,supernorm,test,loss,0.5544,
  gat,4,supernorm,valid,rocauc,78.80,0.76
  gat,4,supernorm,valid,loss,0.5451,
  gsn,4,batchnorm,test,rocauc,78.90,0.63
  gsn,4,batchnorm,test,loss,0.5555,
  gsn,4,batchnorm,valid,rocauc,79.28,0.70
  gsn,4,batchnorm,valid,loss,0.5543,
  gsn,4,supernorm,test,rocauc,79.32,0.72
  gsn,4,supernorm,test,loss,0.5526,
  gsn,4,supernorm,valid,rocauc,79.71,0.59
  gsn,4,supernorm,valid,loss,0.5524,
  graphsnn,4,batchnorm,test,rocauc,79.16,0.67
  graphsnn,4,batchnorm,test,loss,0.5541,
  graphsnn,4,batchnorm,valid,rocauc,79.35,0.82
  graphsnn,4,batchnorm,valid,loss,0.5530,
  graphsnn,4,supernorm,test,rocauc,79.83,0.75
  graphsnn,4,supernorm,test,loss,0.5521,
  graphsnn,4,supernorm,valid,rocauc,79.87,0.81
  graphsnn,4,supernorm,valid,loss,0.5512,
