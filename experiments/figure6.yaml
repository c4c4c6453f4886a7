title: "Figure 6: SuperNorm's two parts in a GCN on ogbg-moltoxcast"
caption: >-
  (a, b) Four layers. The runs have 450 epochs, and the scores below are those of the one that validates best.
  (c) The mean of each weight vector in 32 layers.
draw: ablation
keep: [curves, weights]
arms:
  no-enhancement: {title: Calibration only, set: {norm.enhancement: false}}
  no-calibration: {title: Enhancement only, set: {norm.calibration: false}}
grids:
  - dataset: [ogbg-moltoxcast]
    model: [gcn]
    layers: [4]
    norm: [batchnorm, no-calibration, no-enhancement, supernorm]
    set: {trainer.min_lr: 0}
  - {dataset: [ogbg-moltoxcast], model: [gcn], layers: [32], norm: [supernorm]}
evidence:
  - {claim: both-parts-help, centre: no-enhancement, against: [batchnorm]}
  - {claim: both-parts-help, centre: no-calibration, against: [batchnorm]}
  # Against BatchNorm, the first 100 epochs repeat those of Table 2's runs, which count already.
  - {claim: steadier-training, against: [no-calibration], value: wobble}
