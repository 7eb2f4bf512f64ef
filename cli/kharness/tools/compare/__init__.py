"""Sets two devices, sources or revisions side by side."""
