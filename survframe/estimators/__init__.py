"""What measures are made of: censoring, means, pairs, areas, curves and fits."""
