"""All that a language model is told, and all that it answers."""
