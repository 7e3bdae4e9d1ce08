"""What works on a channel: habits of its videos, their effects, and which of those hold."""
