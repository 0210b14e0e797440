"""How many phases or levels a model should have."""
