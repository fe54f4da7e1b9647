"""Random programs under random schedules, checked against NumPy and a model of the rules."""
