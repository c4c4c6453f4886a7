name: unitynorm
