"""Scripts for those who work on the project. Not part of the wheel."""
