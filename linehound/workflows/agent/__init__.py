"""What `linehound mcp` does for a coding agent. Only the command line knows the protocol."""
