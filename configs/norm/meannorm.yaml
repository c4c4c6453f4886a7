name: meannorm
