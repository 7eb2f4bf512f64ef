"""Devices on another machine: how it is reached, and the agent that runs there."""
