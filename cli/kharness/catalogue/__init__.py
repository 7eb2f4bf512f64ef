"""From YAML to variants. Nothing here runs the Python that a catalogue holds."""
