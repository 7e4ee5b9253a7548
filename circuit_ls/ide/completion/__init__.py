"""What could be typed at the cursor."""
