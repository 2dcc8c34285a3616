"""Tools for maintainers. None is installed with the package."""
