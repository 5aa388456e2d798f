"""What can be done with a stored study without training: one file for each verb."""
