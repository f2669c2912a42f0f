"""The report's page and its drawings."""
