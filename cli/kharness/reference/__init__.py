"""The user's Python: loading it, evaluating it, and what it depends on."""
