"""From files and arrays to rows, split once for the whole study."""
