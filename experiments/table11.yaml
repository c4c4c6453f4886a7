title: "Table 11: self-supervised methods on MUTAG"
caption: >-
  An SVC's 10-fold accuracy on the embeddings. The first column follows the published protocol, which picks the
  epoch on the test folds and so flatters every arm; the second takes the last epoch. Our ± is over seeds, and the
  paper's is probably over folds. The norm's position is our guess.
arms:
  original: {title: As published (no norm), norm: none}
grids:
  - {dataset: [tu-MUTAG], model: [infograph, mvgrl], layers: [4], norm: [original, batchnorm, supernorm]}
columns: []
values: [test, last_epoch]
paper: |
  dataset,model,norm,split,metric,mean,std
  tu-MUTAG,infograph,original,test,accuracy,89.30,5.14
  tu-MUTAG,infograph,supernorm,test,accuracy,90.37,6.07
  tu-MUTAG,mvgrl,original,test,accuracy,89.93,6.16
  tu-MUTAG,mvgrl,supernorm,test,accuracy,90.68,6.71
