// Norm layers.
launch(rms);
for row in rows { launch(rms); }
