"""Simulated twin, renderer, software terminals and Gymnasium environments."""
