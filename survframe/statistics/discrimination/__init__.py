"""Who has the event by a horizon: the AUC and its curves."""
