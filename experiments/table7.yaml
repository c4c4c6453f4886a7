title: "Table 7: the datasets"
caption: >-
  Our edges are undirected and distinct from self-loops; ogbl-collab's include the held-out ones. The paper counts
  both directions for IMDB-BINARY and ZINC, only the training graphs of ZINC, and the citation graphs' edges
  before duplicates are merged.
measure: statistics
draw: statistics
subjects: [imdb-binary, ogbg-moltoxcast, ogbg-molhiv, zinc, cora, pubmed, ogbn-proteins, ogbl-collab]
paper: |
  dataset,graphs,nodes,edges
  imdb-binary,1000,19.8,193.1
  ogbg-moltoxcast,8576,18.8,19.3
  ogbg-molhiv,41127,25.5,27.5
  zinc,10000,23.2,49.8
  cora,1,2708,5429
  pubmed,1,19717,44338
  ogbn-proteins,1,132534,39561252
  ogbl-collab,1,235868,1285465
