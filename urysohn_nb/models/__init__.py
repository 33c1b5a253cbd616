"""The estimators. Import them from the top of the package."""
