"""The node table: its schema, its branch tests and their routing. Knows nothing of learning."""
