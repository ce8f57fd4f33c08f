"""One module for each analysis: its options, its tables and its `ANALYSIS` entry."""
