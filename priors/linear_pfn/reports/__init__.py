"""A fit as people read it: in a terminal, as JSON and CSV, and as a web page."""
