"""This package writes the hover for the text under the cursor."""
