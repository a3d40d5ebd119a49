"""C++ on the public API."""
