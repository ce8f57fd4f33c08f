"""Quadrature, and the marginal, conditional and bivariate probit likelihoods."""
