"""The bivariate probit likelihood, and polychoric correlations."""
