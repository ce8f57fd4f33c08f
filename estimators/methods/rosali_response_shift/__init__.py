"""Response shift in a partial credit model with a trait at each of two occasions: ROSALI."""
