"""Changes between occasions: who was paired, who dropped out, and who responded."""
