"""Outcome models. Each turns rows into a `Problem`, and an engine's answer back into outcomes."""
