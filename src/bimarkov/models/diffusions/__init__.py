"""Hidden diffusions (chapter 10): the model, and three solvers of Zakai's equation."""
