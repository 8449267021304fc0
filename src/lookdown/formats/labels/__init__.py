"""Label formats, one module each. A reader turns one file into `Sheet`s; finding images is not its job."""
