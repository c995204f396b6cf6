"""From a closed head to its HRTF, by the boundary-element method.

In the order of the work:

    pipeline        `hrtf`, which calls all the rest
    given, settings the head, and the frequencies to solve
    grading, bands  a mesh and a source for each ear; `admittance` says where it absorbs
    solution        those bands with their surface pressure; `resuming` keeps them in a file
    sweep           picks the frequencies to solve, and `simulation` shares them among threads or machines
    solver          the boundary integral equation at one frequency; start reading here
    interpolation   the surface pressure between the solved frequencies
    field           from the surface pressure to distant points
    responses       from those spectra to impulse responses
    gradients       from a loss on the responses back to the shape, through `adjoint`; `skin_map` builds on that

The solver's operator is built on `panels` and their `elements`. `ewald` splits it in two. The `near` part comes from
`galerkin` or `collocation`, with `integrals`. The `far` part lives on a `grid` from `grid_plan`, with `window` and
`convolution`.

Lengths are in mm, and the wavenumber k is per mm. Time runs as exp(−iωt), until `responses` conjugates its result.
In the formulas, x is a point where the field is wanted, y a point on the surface, r = |x − y|, and n a unit normal that
points into the air.
"""
