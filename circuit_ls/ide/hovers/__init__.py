"""What is shown for the text under the cursor."""
