"""Find the best split of each node, from sums over its rows.

`best` is the way in, and chooses between two searches that find the same splits:

- `exhaustive` scores every cut at once with NumPy, and `levelwise` drives it. Read those first.
- The compiled search is a branch and bound. `bound` tallies a column in bins and closes the bins
  that cannot hold the winning cut, and `refine` scores the values in the others. `cuts` has their
  inner loops. `nodewise` and `stepwise` drive them, through `kernel`.

Both group the levels of nominal columns with `levels`, `subsets` and `cell_lists`, test each
column's best split with `evidence`, and let the columns compete in `offers`. `pairs` tests two
columns together.

The words used throughout:

- A *cell* is a vector of sums over some rows, of shape (width,). See `targets.cells`.
- The *gain* of a split is the fall in loss from the node to its branches.
- *Evidence* is minus the natural logarithm of a p-value.
- A *score* is what columns compete on: evidence, gain or gain ratio, as `select` says.
- A *key* is a value as a 64-bit integer that sorts as the value does.

Functions marked `@helper` or `@inlined` may be compiled, and cannot allocate. So they keep cells in
the scratch space `work`, and add them with `add_scaled(out, a, f, b)`: out = a + f * b.
"""
