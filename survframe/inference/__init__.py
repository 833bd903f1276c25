"""From estimates to errors, intervals and pooled results."""
