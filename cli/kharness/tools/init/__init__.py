"""Drafts a catalogue from a source file, which need not compile yet. It uses no device."""
