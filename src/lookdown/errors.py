"""The one exception that stands for a user's mistake."""


class LookdownError(Exception):
    """Bad input or options. The message names the file, the cause and the remedy; the CLI prints it alone."""
