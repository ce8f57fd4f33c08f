"""ROSALI-DIF (Dubuy et al. 2023)."""
