"""How a family is fitted: rows become a `Problem`, and an engine's answer becomes outcomes."""
