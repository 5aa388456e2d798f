"""What a comparison of methods found: its differences, and the words, figures and files that show them."""
