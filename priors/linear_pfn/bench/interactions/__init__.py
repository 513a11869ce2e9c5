"""The false-interaction benchmark: what is reported where curves and noise are a real table's."""
