"""The errors that a user can put right."""


class PopnetError(Exception):
    """Bad input or settings. The message names the cause and the remedy."""


class MediaError(PopnetError):
    """One video or picture cannot be read. Other files are unaffected."""
