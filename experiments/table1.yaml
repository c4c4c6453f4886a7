title: "Table 1: telling graph structures apart on IMDB-BINARY"
caption: >-
  Nodes have no features. Only 139 of the 1,000 graphs are regular, so the table does not isolate what 1-WL
  misses. Many held-out graphs have a twin in the other splits, which ties the validation and test scores together.
  At four layers the input dropout is chosen per cell, on the validation score of the first seed.
  It stays on in evaluation, as in the authors' code. That code has neither GSN nor GraphSNN, so those rows rest on
  our implementations. Without SuperNorm the MLP cannot see the graph: its scores come from rounding, which BatchNorm
  amplifies into large losses.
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
values: [test, test_loss, valid, valid_loss]
evidence:
  - {claim: beyond-1wl, against: [none, batchnorm]}
paper: |
  dataset,model,layers,norm,split,metric,mean,std
  imdb-binary,mlp,1,none,test,rocauc,56.66,1.09
  imdb-binary,mlp,1,none,test,loss,0.6961,
  imdb-binary,mlp,1,none,valid,rocauc,57.05,0.81
  imdb-binary,mlp,1,none,valid,loss,0.6961,
  imdb-binary,mlp,1,batchnorm,test,rocauc,56.86,0.72
  imdb-binary,mlp,1,batchnorm,test,loss,0.6954,
  imdb-binary,mlp,1,batchnorm,valid,rocauc,57.83,0.84
  imdb-binary,mlp,1,batchnorm,valid,loss,0.6954,
  imdb-binary,mlp,1,supernorm,test,rocauc,78.13,0.45
  imdb-binary,mlp,1,supernorm,test,loss,0.5645,
  imdb-binary,mlp,1,supernorm,valid,rocauc,78.53,0.50
  imdb-binary,mlp,1,supernorm,valid,loss,0.5589,
  imdb-binary,gin,1,none,test,rocauc,77.40,0.20
  imdb-binary,gin,1,none,test,loss,0.5684,
  imdb-binary,gin,1,none,valid,rocauc,77.69,0.13
  imdb-binary,gin,1,none,valid,loss,0.5658,
  imdb-binary,gin,1,batchnorm,test,rocauc,77.71,0.19
  imdb-binary,gin,1,batchnorm,test,loss,0.5655,
  imdb-binary,gin,1,batchnorm,valid,rocauc,78.11,0.10
  imdb-binary,gin,1,batchnorm,valid,loss,0.5593,
  imdb-binary,gin,1,supernorm,test,rocauc,78.22,0.20
  imdb-binary,gin,1,supernorm,test,loss,0.5593,
  imdb-binary,gin,1,supernorm,valid,rocauc,78.67,0.16
  imdb-binary,gin,1,supernorm,valid,loss,0.5588,
  imdb-binary,gsn,1,batchnorm,test,rocauc,77.50,0.18
  imdb-binary,gsn,1,batchnorm,test,loss,0.5696,
  imdb-binary,gsn,1,batchnorm,valid,rocauc,77.54,0.16
  imdb-binary,gsn,1,batchnorm,valid,loss,0.5688,
  imdb-binary,graphsnn,1,batchnorm,test,rocauc,77.52,0.16
  imdb-binary,graphsnn,1,batchnorm,test,loss,0.5691,
  imdb-binary,graphsnn,1,batchnorm,valid,rocauc,77.61,0.18
  imdb-binary,graphsnn,1,batchnorm,valid,loss,0.5671,
  imdb-binary,gin,4,batchnorm,test,rocauc,78.41,0.21
  imdb-binary,gin,4,batchnorm,test,loss,0.5625,
  imdb-binary,gin,4,batchnorm,valid,rocauc,78.76,0.17
  imdb-binary,gin,4,batchnorm,valid,loss,0.5590,
  imdb-binary,gin,4,supernorm,test,rocauc,79.52,0.43
  imdb-binary,gin,4,supernorm,test,loss,0.5541,
  imdb-binary,gin,4,supernorm,valid,rocauc,79.51,0.34
  imdb-binary,gin,4,supernorm,valid,loss,0.5523,
  imdb-binary,gcn,4,batchnorm,test,rocauc,76.75,1.31
  imdb-binary,gcn,4,batchnorm,test,loss,0.5755,
  imdb-binary,gcn,4,batchnorm,valid,rocauc,76.96,0.69
  imdb-binary,gcn,4,batchnorm,valid,loss,0.5640,
  imdb-binary,gcn,4,supernorm,test,rocauc,78.84,0.91
  imdb-binary,gcn,4,supernorm,test,loss,0.5594,
  imdb-binary,gcn,4,supernorm,valid,rocauc,79.01,0.83
  imdb-binary,gcn,4,supernorm,valid,loss,0.5511,
  imdb-binary,gat,4,batchnorm,test,rocauc,75.10,1.51
  imdb-binary,gat,4,batchnorm,test,loss,0.5866,
  imdb-binary,gat,4,batchnorm,valid,rocauc,75.95,1.27
  imdb-binary,gat,4,batchnorm,valid,loss,0.5852,
  imdb-binary,gat,4,supernorm,test,rocauc,78.73,0.80
  imdb-binary,gat,4,supernorm,test,loss,0.5544,
  imdb-binary,gat,4,supernorm,valid,rocauc,78.80,0.76
  imdb-binary,gat,4,supernorm,valid,loss,0.5451,
  imdb-binary,gsn,4,batchnorm,test,rocauc,78.90,0.63
  imdb-binary,gsn,4,batchnorm,test,loss,0.5555,
  imdb-binary,gsn,4,batchnorm,valid,rocauc,79.28,0.70
  imdb-binary,gsn,4,batchnorm,valid,loss,0.5543,
  imdb-binary,gsn,4,supernorm,test,rocauc,79.32,0.72
  imdb-binary,gsn,4,supernorm,test,loss,0.5526,
  imdb-binary,gsn,4,supernorm,valid,rocauc,79.71,0.59
  imdb-binary,gsn,4,supernorm,valid,loss,0.5524,
  imdb-binary,graphsnn,4,batchnorm,test,rocauc,79.16,0.67
  imdb-binary,graphsnn,4,batchnorm,test,loss,0.5541,
  imdb-binary,graphsnn,4,batchnorm,valid,rocauc,79.35,0.82
  imdb-binary,graphsnn,4,batchnorm,valid,loss,0.5530,
  imdb-binary,graphsnn,4,supernorm,test,rocauc,79.83,0.75
  imdb-binary,graphsnn,4,supernorm,test,loss,0.5521,
  imdb-binary,graphsnn,4,supernorm,valid,rocauc,79.87,0.81
  imdb-binary,graphsnn,4,supernorm,valid,loss,0.5512,
