name: graphsnn
