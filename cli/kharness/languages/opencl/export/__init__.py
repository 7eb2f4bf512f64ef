"""A recorded run as a C program. `c/` holds the part that is the same for every kernel."""
