"""Seeing inside a compiled model: its layers, their times and their results."""
