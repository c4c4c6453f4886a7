title: "Table 8: the settings"
caption: Read from the configs that the runs use.
measure: nothing
draw: settings
grids:
  - {dataset: [imdb-binary], model: [gcn], layers: [1, 4], norm: [supernorm]}
  - {dataset: [ogbg-moltoxcast, ogbg-molhiv, zinc], model: [gcn], layers: [4, 16, 32], norm: [supernorm]}
  - dataset: [cora]
    model: [gcn]
    layers: [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32]
    norm: [supernorm]
  - {dataset: [pubmed, ogbn-proteins, ogbl-collab], model: [gcn], layers: [4, 16, 32], norm: [supernorm]}
