"""Which model predicts best: LOO, WAIC, BIC and generalisation."""
