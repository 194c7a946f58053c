"""The best of a treatment's arms, after their costs.

The search is that of targets/effect: it looks for branches whose effects differ. Each node then
predicts an arm. Its *benefit* is how much better that arm does than the control, after costs.
"""
