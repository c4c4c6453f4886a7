name: nodenorm
