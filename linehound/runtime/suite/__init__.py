"""The project's own tests: finding, building, running and comparing them."""
