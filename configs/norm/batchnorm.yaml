name: batchnorm
