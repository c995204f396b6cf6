"""What every other part speaks of: parameters, cameras, batches, HRTFs and sounds. Nothing here reads a file."""
