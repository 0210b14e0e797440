"""Questions about models: whether two are the same, and whether one fits its data."""
