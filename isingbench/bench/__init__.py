"""Running, scoring, ranking, tuning and reporting."""
