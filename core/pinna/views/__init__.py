"""Pictures of ears: the rasteriser and Cycles, the flaws of real captures, and probes that compare ears with views."""
