"""From Arrow columns to checked arrays: the rules that hold for every method."""
