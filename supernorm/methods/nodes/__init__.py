"""SIGN and LEGNN (Table 10), which train on mini-batches of one large graph's nodes."""
