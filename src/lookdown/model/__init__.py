"""The network, its losses, and the file that holds it. Only `spec` and `file` import without torch."""
