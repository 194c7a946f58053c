"""Survival curves, as steps to draw. The report and `plot_survival` share steps.py."""
