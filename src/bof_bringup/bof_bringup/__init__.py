"""Command line, node plan and launch files."""
