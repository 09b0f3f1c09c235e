"""Files and messages in, files out."""
