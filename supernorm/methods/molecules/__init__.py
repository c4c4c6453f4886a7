"""DeepAUC, PAS+FPs and the fingerprint forest that both lean on (Table 12)."""
