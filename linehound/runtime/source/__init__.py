"""The project as git holds it: revisions, diffs and syntax."""
