"""Optimisers, least squares, multistart and the stepwise search. All take a warm start."""
