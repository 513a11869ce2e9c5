"""A search for the likeliest models, and an average over them. Nothing here is random or learned.

greedy.py       the search itself: start here
shortlist.py    the models found, with their weights and those of their neighbours
fits.py         each model's regression, by the sweep operator
slab.py         its evidence, with the slab scale integrated out
averaging.py    from the shortlist to each term's PIP and coefficients
mean_field.py   each term's prior odds, given the PIPs of the others
"""
