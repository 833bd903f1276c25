"""Whether predicted risks are right."""
