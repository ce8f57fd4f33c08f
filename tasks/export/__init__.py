"""A version's tables as files."""
