"""The model families and their verbs."""
