"""Slow, obvious twins of the fast routines. They work on plain arrays and share no code with bimarkov."""
