"""Survival curves and regression models."""
