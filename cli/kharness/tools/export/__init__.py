"""`kharness export`: one variant as a C program."""
