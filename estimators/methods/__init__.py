"""One package for each method. No method imports another."""
