"""From a closed head to its HRTF, by the boundary-element method."""
