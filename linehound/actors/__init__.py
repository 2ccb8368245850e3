"""The six actors, one to a module. Only `cluster` and `shells` import Ray."""
