"""How often the DIF methods find what was planted, and what was not."""
