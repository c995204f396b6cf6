"""Descriptions, pictures and plots for people."""
