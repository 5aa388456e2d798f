"""Callbacks for other libraries' trainers. Each imports its library, so it is imported only when it is used."""
