name: groupnorm
