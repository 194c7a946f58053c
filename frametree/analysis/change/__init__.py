"""Find the segments behind a change of a metric between two periods.

A segment is a *box*: the rows that pass a few conditions. Boxes may overlap, and a row belongs to
the first that it is in. A tree would cut one cause into pieces along the splits of another.

explanation.py runs the steps. sides.py picks the two periods, bins.py codes each column, and
tallies.py sums the rows by bin. contrasts.py has the tests, splits.py offers conditions to them,
and search.py builds the boxes. segments.py puts those in order, and rules.py into words.
"""
