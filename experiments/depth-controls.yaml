title: "Control: what keeps a deep GCN accurate?"
caption: >-
  Not in the paper. SuperNorm is the layer of the authors' code, which first standardises each node as NodeNorm does.
  The paper's norms share their runs with Table 3 and Figure 4.
  An initial skip averages each block's output with the first block's.
seeds: 3
arms:
  as-written: {title: The paper's layer, set: {norm.node_norm: false, factor.formula: paper}}
  nodenorm-batchnorm: {title: NodeNorm + BatchNorm, norm: nodenorm, set: {norm.then_batchnorm: true}}
networks:
  gcn-skip: {title: GCN with an initial skip, model: gcn, set: {model.skip: initial}}
grids:
  - dataset: [pubmed]
    model: [gcn]
    layers: [16, 32]
    norm: [none, pairnorm, nodenorm, meannorm, groupnorm, batchnorm, supernorm, as-written, nodenorm-batchnorm]
  - {dataset: [cora], model: [gcn], layers: [16], norm: &arms [batchnorm, supernorm, as-written, nodenorm-batchnorm], seeds: 5}
  - {dataset: [cora], model: [gcn], layers: [32], norm: *arms}
  - {dataset: [cora], model: [gcn-skip], layers: [16, 32], norm: [batchnorm, supernorm]}
evidence: # Cora's runs count in Figure 4
  - {claim: less-over-smoothing, against: [nodenorm-batchnorm], where: &pubmed {dataset: [pubmed]}}
  - {claim: best-on-nodes, against: [nodenorm-batchnorm], where: *pubmed}
  - &written
    claim: less-over-smoothing
    centre: as-written
    against: [none, pairnorm, nodenorm, meannorm, groupnorm, batchnorm, nodenorm-batchnorm]
    where: *pubmed
  - {<<: *written, claim: best-on-nodes}
