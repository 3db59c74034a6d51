"""Light curves from containers and files."""
