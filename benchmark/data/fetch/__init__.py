"""Getting datasets from the web, from Google Drive and from the hub, and telling what is still lacking."""
