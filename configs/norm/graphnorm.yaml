name: graphnorm
