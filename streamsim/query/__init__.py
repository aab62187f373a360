"""The read side: from stored pages and ratings to answers."""
