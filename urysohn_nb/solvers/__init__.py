"""Ways to find a kernel from records. Internal."""
