"""Drafting a study file from an extract that nobody has described yet."""
