"""From a closed head to its HRTF, by the boundary-element method.

In the order of the work:

    pipeline        `hrtf`, which calls all the rest
    given, settings the head, and the frequencies to solve
    grading, bands  a mesh and a source for each ear and band of frequencies
    solution        those bands with their surface pressure; `resuming` keeps them in a file
    simulation      shares the frequencies among threads or machines
    solver          the boundary integral equation at one frequency; start reading here
    field           from the surface pressure to distant points
    responses       from those spectra to impulse responses

The solver's operator is built from `panels`, `integrals`, `ewald`, `near` and `far`, on a grid from `grid_plan`.

Lengths are in mm, and the wavenumber k is per mm. Time runs as exp(−iωt), until `field` conjugates its result. In the
formulas, x is a point where the field is wanted, y a point on the surface, r = |x − y|, and n a unit normal that
points into the air.
"""
