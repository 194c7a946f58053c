"""Find the segments behind a change of a metric between two periods.

A segment is a *box*: the rows that pass a few conditions. Boxes may overlap, and a row belongs to
the first that it is in. A tree would cut one cause into pieces along the splits of another.

explanation.py runs the steps. sides.py picks the two periods, bins.py codes each column, tallies.py
sums the rows by bin, and screening.py takes a first look at them. contrasts.py and by_unit.py have
the tests, splits.py offers conditions to those, and search.py builds one box. segments.py collects
the boxes, rules.py words them, and measuring.py gives their figures.
"""
