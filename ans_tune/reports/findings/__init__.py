"""The numbers behind a report. Nothing here draws."""
