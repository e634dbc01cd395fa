"""Turns a run's JSON into tables and a chart."""
