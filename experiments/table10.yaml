title: "Table 10: mini-batch methods on large graphs"
caption: Both methods are published without a norm, so BatchNorm in the same place is a control. That place is our guess.
arms:
  original: {title: As published (no norm), norm: none}
grids:
  - {dataset: [ogbn-products], model: [sign], layers: [5], norm: &norms [original, batchnorm, supernorm]}
  - {dataset: [ogbn-mag], model: [legnn], layers: [3], norm: *norms}
rows: [dataset, model, norm]
columns: []
paper: |
  dataset,model,norm,split,metric,mean,std
  ogbn-products,sign,original,test,accuracy,80.63,0.32
  ogbn-products,sign,supernorm,test,accuracy,81.20,0.29
  ogbn-mag,legnn,original,test,accuracy,52.89,0.11
  ogbn-mag,legnn,supernorm,test,accuracy,53.24,0.13
