"""All that judges the numbers of a profile: verdicts, forecasts, comparisons and remedies."""
