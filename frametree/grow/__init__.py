"""Grow a tree from the splits that `search` proposes, and cut it back.

`fit` runs the whole of it. `loop` grows a level at a time: `contest` picks each node's column, and
`verdict` judges its split, with `corrections` and `interactions`. `assemble` turns the grown nodes
into a `Tree`, and `prune` removes the splits that do not stand. `completing` adds the
figures that take further passes over the rows.

Where rows repeat units, `design_effects` says how many independent rows they are worth.
`unit_evidence` applies that during growth, and `unit_figures` to the finished tree.
"""
