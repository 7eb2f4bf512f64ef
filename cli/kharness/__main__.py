"""`python -m kharness`."""

from kharness.commands.main import main

main()
