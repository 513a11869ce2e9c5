"""From a data file to the DataFrame that the estimator takes."""
