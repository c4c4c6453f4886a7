"""InfoGraph and MVGRL (Table 11)."""
