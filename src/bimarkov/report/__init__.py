"""Models and fits, shown to people."""
