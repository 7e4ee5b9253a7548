"""This package turns plans into lenses and findings. The server imports only the modules that do not plan."""
