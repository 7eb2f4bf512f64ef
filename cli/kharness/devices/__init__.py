"""Plain data in, plain data out. Devices never judge, and only they import a driver."""
