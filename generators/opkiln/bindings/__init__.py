"""Generated libraries, called from Python."""
