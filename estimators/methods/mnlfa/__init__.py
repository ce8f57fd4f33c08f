"""Moderated nonlinear factor analysis (Bauer 2017) on the graded response model."""
