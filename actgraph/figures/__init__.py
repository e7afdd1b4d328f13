"""Figures are laid out once, as shapes in points; each format only paints them."""
