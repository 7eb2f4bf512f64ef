"""Shows all that is known of one variant, and saves it."""
