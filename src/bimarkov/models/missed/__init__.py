"""The likelihood of dwells from a recorder with a dead time (Hawkes, Jalali and Colquhoun)."""
