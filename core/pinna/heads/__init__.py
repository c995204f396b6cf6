"""Making closed heads from ears, and checking them before a solve."""
