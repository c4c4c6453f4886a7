"""Statistics, tables and figures: pure functions of stored records."""
