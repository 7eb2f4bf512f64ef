"""Drafts a catalogue from a source file, which need not compile yet."""
