"""The figures. Each section's module has `draw_figures(results)`."""
