"""The term network: closed-form evidence, corrected by learned layers. Start at `forward.py`."""
