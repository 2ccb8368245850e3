"""The Controller and its workers. Only `cluster` and `shells` import Ray."""
