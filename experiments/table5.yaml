title: "Table 5: node and link prediction with tuned settings"
caption: The paper does not name the backbone; GCN is our guess.
grids:
  - dataset: [ogbn-proteins]
    model: [gcn]
    layers: [2]
    norm: &norms [pairnorm, nodenorm, meannorm, groupnorm, batchnorm, supernorm]
    set: {model.width: 256, model.dropout: 0}
  - dataset: [ogbl-collab]
    model: [gcn]
    layers: [4]
    norm: *norms
    set: {model.skip: initial}
rows: [norm]
columns: [dataset, layers]
evidence:
  - claim: best-on-nodes
    against: &baselines [pairnorm, nodenorm, meannorm, groupnorm, batchnorm]
    where: {dataset: [ogbn-proteins]}
  - {claim: best-on-links, against: *baselines, where: {dataset: [ogbl-collab]}}
paper: |
  dataset,model,layers,norm,split,metric,mean,std
  ogbn-proteins,gcn,2,pairnorm,test,rocauc,69.84,0.533
  ogbl-collab,gcn,4,pairnorm,test,hits@50,47.75,0.190
  ogbn-proteins,gcn,2,nodenorm,test,rocauc,72.53,1.514
  ogbl-collab,gcn,4,nodenorm,test,hits@50,48.28,1.100
  ogbn-proteins,gcn,2,meannorm,test,rocauc,71.09,1.236
  ogbl-collab,gcn,4,meannorm,test,hits@50,47.27,0.849
  ogbn-proteins,gcn,2,groupnorm,test,rocauc,73.17,0.503
  ogbl-collab,gcn,4,groupnorm,test,hits@50,45.25,1.206
  ogbn-proteins,gcn,2,batchnorm,test,rocauc,72.39,0.611
  ogbl-collab,gcn,4,batchnorm,test,hits@50,49.44,0.750
  ogbn-proteins,gcn,2,supernorm,test,rocauc,73.68,1.016
  ogbl-collab,gcn,4,supernorm,test,hits@50,51.91,0.874
