"""Maximum-likelihood fitting: starts, EM and its acceleration."""
