"""Light curves from what is in memory."""
