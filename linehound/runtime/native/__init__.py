"""The compiler, and the C and shell that go into every build."""
