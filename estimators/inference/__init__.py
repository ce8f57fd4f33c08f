"""Covariances, tests, effect sizes and linking."""
