"""`bench check`: the regression gate for CI."""
