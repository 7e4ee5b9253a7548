"""What the plans show in an editor. The server imports only the modules that do not plan; a worker runs the rest."""
