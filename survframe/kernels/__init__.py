"""Compiled sorts and scans over plain arrays, and the threads that run them."""
