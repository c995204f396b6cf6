"""From ears to HRTFs: the head, its grading, the boundary-element solver, and measures of HRTFs."""
