"""A build seen as a library: what a test program may include, call and be linked with."""
