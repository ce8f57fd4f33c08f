"""The stages of `promdif simulate`."""
