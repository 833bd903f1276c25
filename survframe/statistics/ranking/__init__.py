"""Who has the event first: concordance, ranks and rank tests."""
