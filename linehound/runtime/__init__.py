"""What touches the world: git, builds, the sandbox, coverage, gdb, AFL++ and models."""
