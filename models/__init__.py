"""One wrapper per model family."""
