"""Judging HRTFs: their differences, and how well a listener would localise with them."""
