name: supernorm
