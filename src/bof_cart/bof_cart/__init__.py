"""The cart and maze control lessons."""
