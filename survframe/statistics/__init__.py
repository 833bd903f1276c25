"""The statistics: frozen values that check their options, know their schema and compute."""
