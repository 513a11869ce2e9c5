"""`python -m linear_pfn bench`: the paper's comparison of selection methods."""
