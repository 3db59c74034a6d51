"""Light curves from what is on disk."""
