"""Run identities, the record store, experiments and sweeps. Only `execution` and `measuring` load torch."""
