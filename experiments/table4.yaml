title: "Table 4: graph-level prediction with residual skips and tuned settings"
caption: >-
  The paper does not name the backbone; GCN is our guess. GraphNorm's mean scale starts at 0, as in Table 2.
arms:
  graphnorm: {title: GraphNorm, norm: graphnorm, set: {norm.mean_scale: 0}}
grids:
  - dataset: [ogbg-molhiv]
    model: [gcn]
    layers: [4]
    norm: &norms [none, unitynorm, exprenorm, graphnorm, batchnorm, supernorm]
    set: {model.skip: residual, model.width: 300, model.edge_features: true, model.input_dropout: 0}
    tune: {trainer.weight_decay: [5e-5, 1e-5]}
  - dataset: [zinc]
    model: [gcn]
    layers: [4]
    norm: *norms
    set: {model.skip: residual, model.width: 145, model.dropout: 0}
rows: [norm]
columns: [dataset]
evidence:
  - {claim: best-on-graphs, against: [none, exprenorm, batchnorm, unitynorm, graphnorm]}
paper: |
  dataset,model,layers,norm,split,metric,mean,std
  ogbg-molhiv,gcn,4,none,test,rocauc,77.21,0.430
  zinc,gcn,4,none,test,mae,0.473,0.006
  ogbg-molhiv,gcn,4,unitynorm,test,rocauc,77.56,1.060
  zinc,gcn,4,unitynorm,test,mae,0.458,0.009
  ogbg-molhiv,gcn,4,exprenorm,test,rocauc,77.99,0.545
  zinc,gcn,4,exprenorm,test,mae,0.436,0.008
  ogbg-molhiv,gcn,4,graphnorm,test,rocauc,78.10,1.115
  zinc,gcn,4,graphnorm,test,mae,0.396,0.008
  ogbg-molhiv,gcn,4,batchnorm,test,rocauc,78.07,0.782
  zinc,gcn,4,batchnorm,test,mae,0.398,0.003
  ogbg-molhiv,gcn,4,supernorm,test,rocauc,78.83,0.615
  zinc,gcn,4,supernorm,test,mae,0.369,0.009
