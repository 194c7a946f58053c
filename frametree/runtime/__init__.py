"""How work is run: compiled or interpreted, on threads, with a progress bar."""
