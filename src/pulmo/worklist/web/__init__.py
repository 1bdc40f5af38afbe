"""The server's pages and HTTP API."""
