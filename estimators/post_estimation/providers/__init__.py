"""Partially pooled item effects for many levels, and the comparison of providers built on them."""
