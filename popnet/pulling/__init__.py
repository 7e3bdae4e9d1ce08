"""The one place where popnet fetches a user's data: the thumbnails of a table."""
