"""An event that each row was watched for, over the time in the column that `duration` names.

A row whose event has not come is *censored*: it is known only to have lasted that long. The search
sums log-rank scores (scores.py). Once the tree has its shape, each node's *life table* gives its
Kaplan-Meier curve and the log-rank test of its split (life_table.py, log_rank.py). A node predicts
its *risk*: the chance of the event by the `horizon`.
"""
