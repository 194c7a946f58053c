"""A numeric target whose nodes also have quantiles. Its splits are those of a mean."""
