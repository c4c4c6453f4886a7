title: "Table 14: the time to compute the factors"
caption: >-
  Ours is taken after compilation, from the edge list in memory. The paper's was measured on other hardware. Its last
  column repeats the name ogbl-collab, which we read as ogbn-mag.
measure: factor-time
draw: factor-time
subjects: [imdb-binary, ogbg-moltoxcast, ogbg-molhiv, zinc, cora, pubmed, ogbn-proteins, ogbl-collab, ogbn-products, ogbn-mag]
paper: |
  dataset,metric,mean
  imdb-binary,preprocessing_seconds,30
  ogbg-moltoxcast,preprocessing_seconds,42
  ogbg-molhiv,preprocessing_seconds,1620
  zinc,preprocessing_seconds,84
  cora,preprocessing_seconds,3
  pubmed,preprocessing_seconds,18
  ogbn-proteins,preprocessing_seconds,76680
  ogbl-collab,preprocessing_seconds,64800
  ogbn-products,preprocessing_seconds,177480
  ogbn-mag,preprocessing_seconds,118800
