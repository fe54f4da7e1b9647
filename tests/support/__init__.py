"""Tools that the pytest and lit suites share."""
