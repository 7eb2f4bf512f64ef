"""Source and bytes in, bytes out. Back ends never judge, and only they import a driver."""
