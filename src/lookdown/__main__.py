"""`python -m lookdown`, which is also how torchrun starts it."""

from lookdown.cli import main

main()
