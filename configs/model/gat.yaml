name: gat
