"""How sure a fit is: the observed information, profile likelihood and the bootstrap."""
