"""Registration of the rig to scans and to depth views, by iterative closest points (ICP) with Gauss-Newton steps.

A scan goes from `scans` through `cloud`, `search`, `locating`, `registration`, `detail` and `seating`, and becomes a
`fitted.Fit`. Depth views go from `refinement` through `depth_points`, `depth_icp` and `parsimony`. Both take their
steps in `gauss_newton`.
"""
