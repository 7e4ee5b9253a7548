"""This package suggests what could be typed at the cursor."""
