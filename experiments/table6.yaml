title: "Table 6: the cost of SuperNorm in a 4-layer GCN on ogbg-molhiv"
caption: >-
  The paper timed one A40 GPU, with three evaluations in each epoch, and its parameter counts cannot come from
  the network that it describes. Compare the ratios.
measure: cost
draw: cost
grids:
  - {dataset: [ogbg-molhiv], model: [gcn], layers: [4], norm: [batchnorm, supernorm]}
evidence:
  - {claim: small-overhead, against: [batchnorm], value: epoch_time}
paper: |
  norm,metric,mean
  batchnorm,seconds_per_epoch,15.2
  batchnorm,parameters_k,291.6
  batchnorm,memory_mb,2305
  supernorm,seconds_per_epoch,22.6
  supernorm,parameters_k,293.2
  supernorm,memory_mb,2347
