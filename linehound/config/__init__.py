"""What the user has set: flags, variables, linehound.toml and suites."""
