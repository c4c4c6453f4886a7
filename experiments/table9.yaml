title: "Table 9: the split of IMDB-BINARY by density"
caption: >-
  Half of the held-out graphs validate and half test. The paper's 28 and 30 cannot come from its own steps, and its
  code holds out as many graphs as we do.
measure: split
draw: split
subjects: [imdb-binary]
paper: |
  row,0,1,2,3,4,5,6,7,8,9,10
  graphs 0,1,17,60,89,49,117,52,12,15,7,81
  graphs 1,0,22,81,145,58,97,30,8,1,0,58
  held_out 0,0,2,14,28,16,46,30,8,14,6,26
  held_out 1,0,4,20,40,18,38,14,4,0,0,18
