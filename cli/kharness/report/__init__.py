"""Terminal and file reports. They only read results."""
