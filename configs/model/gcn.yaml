name: gcn
