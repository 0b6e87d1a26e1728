"""Each job, written once. The command line, the metric and the hook only call these."""
