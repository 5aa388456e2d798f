"""Running one study: it joins the study's coordinator, its store and a cluster in one process."""
