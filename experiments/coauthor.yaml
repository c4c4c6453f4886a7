title: "Stand-in: link prediction on Coauthor-CS"
caption: >-
  Not in the paper. A smaller co-authorship graph takes the place of ogbl-collab, with Table 3's settings for it.
seeds: 3
grids:
  - {dataset: [coauthor-cs], model: [gcn], layers: [4, 16], norm: [none, batchnorm, supernorm]}
evidence:
  - {claim: best-on-links, against: [none, batchnorm]}
