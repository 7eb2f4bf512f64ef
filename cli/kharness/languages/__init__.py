"""Source text, and all that depends on the language that it is written in."""
