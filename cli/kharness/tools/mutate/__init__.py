"""Measures whether a catalogue would notice a bug."""
