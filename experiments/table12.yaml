title: "Table 12: two leaderboard methods on ogbg-molhiv"
caption: >-
  Both methods train a network and then mix its score with that of a random forest on molecular fingerprints; the
  second column is the network before that. Both are published with BatchNorm, so those two rows share their runs.
  The seeds of PAS+FPs share one first stage and one forest, so its ± covers the second stage only. The norm's
  position is our guess.
arms:
  original: {title: As published, norm: batchnorm}
  alone: {title: No network, norm: none}
grids:
  - {dataset: [ogbg-molhiv], model: [deepauc, pas], layers: [14], norm: [original, batchnorm, supernorm]}
  - {dataset: [ogbg-molhiv], model: [forest], layers: [0], norm: [alone]}
columns: []
values: [test, first_stage]
paper: |
  dataset,model,norm,split,metric,mean,std
  ogbg-molhiv,deepauc,original,test,rocauc,83.27,0.61
  ogbg-molhiv,deepauc,supernorm,test,rocauc,83.89,0.57
  ogbg-molhiv,pas,original,test,rocauc,83.98,0.11
  ogbg-molhiv,pas,supernorm,test,rocauc,84.41,0.15
