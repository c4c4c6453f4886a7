name: graphsage
