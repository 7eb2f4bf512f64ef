"""Seeded data, layouts, padding and poison."""
