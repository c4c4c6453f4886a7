title: "Table 13: shallow networks on Pubmed"
grids:
  - {dataset: [pubmed], model: [gcn, graphsage], layers: [2, 3], norm: [none, supernorm]}
rows: [norm]
columns: [model, layers]
evidence:
  - {claim: best-on-nodes, against: [none]}
paper: |
  dataset,model,layers,norm,split,metric,mean,std
  pubmed,gcn,2,none,test,accuracy,76.27,0.95
  pubmed,gcn,3,none,test,accuracy,76.47,0.89
  pubmed,graphsage,2,none,test,accuracy,76.73,0.69
  pubmed,graphsage,3,none,test,accuracy,76.98,0.96
  pubmed,gcn,2,supernorm,test,accuracy,76.65,0.83
  pubmed,gcn,3,supernorm,test,accuracy,77.27,1.03
  pubmed,graphsage,2,supernorm,test,accuracy,77.08,0.90
  pubmed,graphsage,3,supernorm,test,accuracy,77.55,1.08
