"""The report's figures. Each function draws one from plain data."""
