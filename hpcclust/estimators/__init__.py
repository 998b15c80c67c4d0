"""scikit-learn's interface over the drivers."""
