"""The commands beyond `run`, each with its own report."""
