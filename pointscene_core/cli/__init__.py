"""The `pointscene` command."""
