"""Formulas such as `log(wage) ~ education * gender + log(age)`. No text is ever run as code."""
