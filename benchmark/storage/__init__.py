"""What vlbench keeps on disk beside results: the cache, atomic files, locks and file hashes."""
