"""Tables about data and trees: explore, read and judge."""
