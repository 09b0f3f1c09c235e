"""Clouds from files, bags and messages."""
