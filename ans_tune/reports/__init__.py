"""What a study found: `findings` has the numbers, `figures` draws them, and `pages` puts both before a reader."""
