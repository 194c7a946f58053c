"""Show a change. waterfall.py words it, for the picture (drawing.py) and the page (page.py)."""
