"""The level loop, and pruning."""
