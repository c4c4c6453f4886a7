name: pairnorm
