"""Simulated tables, outcomes and questions, and their labels. Start at `batches.py`."""
