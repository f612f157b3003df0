"""Games that are known through their best responses."""
