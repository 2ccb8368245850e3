"""What several workers have in common."""
