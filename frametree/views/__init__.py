"""Trees for people: text, pictures, HTML and dot."""
