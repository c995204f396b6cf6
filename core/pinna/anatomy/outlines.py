"""The template ear as tables. Everything is in mm in the ear frame: +x front, +y outward, +z up.

Outlines are closed curves of (x, z), as seen from the side. Reliefs are (x, y, z) points that a smooth height
field y(x, z) passes through. Ridges are open curves of (x, y, z, radius).
"""

# The head around the ear: it leans outward towards the temple and falls away towards the neck.
SCALP = [
    (16, 2.5, -28), (16, 5.2, -12), (16, 6.4, 2), (13.3, 7.2, 16), (8.7, 8.0, 34),
    (7, 6.6, -9), (7, 7.8, 1), (5.2, 8.0, 12),
    (0, 0.2, -32), (-13.2, -1.2, -28), (-7.6, 1.2, -15), (-20.4, 3.2, 0), (-26, 0.0, -16), (-36.4, 3.2, 4),
    (-20.8, 6.3, 18), (-35.9, 6.8, 26), (-9.1, 9.2, 30), (-19, 9.8, 42), (-4.2, 9.8, 44),
]  # fmt: skip

# Where the skirt of scalp ends.
SKIRT = [
    (17, -20), (17.5, -4), (15, 12), (11, 27), (2.5, 38.5), (-11, 42.5), (-24.5, 38.5), (-33, 27), (-35, 11),
    (-31, -6), (-22.5, -21), (-11, -31.5), (2, -34.5), (12.5, -30.5),
]  # fmt: skip

# The plate of cartilage and lobule. From the top to the lobule its edge lies inside the helix.
PLATE = [
    (6.5, -10), (7.5, 2), (3.5, 13), (0.5, 21), (-1.9, 27.2), (-6.5, 31.6), (-12.1, 33.2), (-18.2, 31.3),
    (-23.2, 26.0), (-26.4, 18.6), (-26.4, 10), (-24.4, 1.2), (-20.9, -7.2), (-16.2, -14.6), (-11, -21.6),
    (-5.5, -26.0), (0.5, -27.0), (5.6, -24.0), (7.8, -17.5),
]  # fmt: skip

# The outer face of the plate.
FACE = [
    # scapha
    (-7.6, 12.9, 28.5), (-12.3, 15.6, 29), (-17.3, 17.4, 26), (-21.7, 18.1, 19), (-22.2, 18.6, 10), (-20.1, 18.5, 1.5),
    (-16.7, 18.1, -6), (-11.8, 16.7, -12),
    # foot of the helix
    (-11.9, 16.4, 33), (-22.7, 18.6, 26), (-26, 19.2, 14), (-23.6, 19.8, 1), (-19.5, 19.6, -8), (-15.1, 18.8, -15),
    # antihelix and its superior crus
    (-12.3, 18.0, -5), (-15.7, 20.0, 1.5), (-16.7, 20.6, 8.5), (-16.2, 20.4, 15), (-14.8, 19.8, 20.5),
    (-12.2, 16.9, 25.3), (-18.7, 19.6, 17), (-11.3, 19.0, 5),
    # inferior crus
    (-12.8, 17.8, 13.6), (-8.8, 13.8, 16.4), (-3.8, 9.8, 18.4),
    # triangular fossa
    (-11.3, 15.6, 19), (-8.2, 11.2, 22), (-4.6, 9.2, 23.5), (-0.8, 9.6, 24), (-3.7, 11.0, 29),
    # in front of the concha
    (2.7, 7.6, 14), (8, 7.4, 2), (2.9, 8.2, 6), (7, 6.4, -9), (-3.8, 13, 5),
    # below the antitragus, and the lobule
    (2.2, 9.2, -11.5), (-5.2, 15.2, -7.5), (-3.8, 14.2, -13), (-9, 16.4, -19), (-2.4, 13.6, -20),
    (3, 10.4, -19), (7.8, 6.2, -17), (-4.3, 13.2, -26), (3.5, 9.2, -25.5),
]  # fmt: skip

# The back of the plate. It dips into the scalp where the ear grows out of the head.
BACK = [
    (-5.8, 10.2, 31), (-12.3, 13.4, 31.5), (-19, 15.2, 28), (-24.6, 15.6, 18), (-24.2, 15.4, 6), (-20.4, 14.2, -5),
    (-15.1, 12.2, -14), (-8.5, 9.4, -21), (-2.8, 7.0, -25), (4, 3.6, -24),
    (-8, 7.2, 23), (-12.8, 12.4, 24), (-18.2, 14.3, 20), (-19.8, 14.0, 10), (-17.8, 13.4, 0), (-12.3, 11.2, -10),
    (-2.8, 6.4, -17), (-0.3, 5.0, 23), (6, 2, -12), (6, 2, 5), (-7.6, 7, 5),
]  # fmt: skip

# The back of the concha, which joins the plate to the head: its outline at the scalp, and how far it bulges
# on the way out to the plate.
ROOT = [
    (7, -8), (7, 6), (2.2, 19), (-1.8, 26.5), (-7.6, 28), (-13, 24), (-16.4, 16), (-17.8, 7), (-16.5, -1.5),
    (-12.5, -8.5), (-6.1, -14.5), (0, -19.5), (5.8, -19),
]  # fmt: skip
ROOT_BULGE_MM = 2.2
ROOT_BULGE_HEIGHT_MM = 8  # above the scalp, where the bulge is whole
ROOT_UNDER_FACE_MM = 1.5  # the root ends inside the plate, and does not show on its face

# Cymba and cavum, carved as one hollow: its outline half way up the wall, and its floor.
CONCHA = [
    (2.8, -9.6), (5.4, -6.8), (5.2, -1), (3.6, 4.5), (0.6, 9), (-1.1, 14), (-4, 16.6), (-8.3, 15.8),
    (-12.7, 12.8), (-15.1, 6.5), (-14.5, -0.4), (-11.2, -5.4), (-6, -7.6), (-1.1, -8.9),
]  # fmt: skip
CONCHA_FLOOR = [
    (0, 1.7, 0), (2.5, 5.0, -7.5), (-4.7, 2.0, -2), (-9.4, 3.2, 0), (-13.2, 5.0, 3), (-4.8, 3.2, 6), (1.9, 3.8, 7),
    (-9.8, 4.2, 10), (-5.7, 3.8, 13.5), (-2.5, 4.6, 16),
]  # fmt: skip

# The blocked canal: a dimple under the tragus, whose floor passes through the origin.
CANAL = [(0.7, 3.9, 0.4, 3.95), (0.2, 3.8, -0.7, 3.8)]

# The helix from its front to its tail: crest (x, y, z), then its cross-section: height from the floor of the
# scapha to the crest, width of the roll, half thickness of the cartilage, and how far the lip curls over
# (degrees; 90 ends at the crest and 180 would hang straight down).
HELIX = [
    (-1.3, 9.5, 12.6, 1.0, 0.6, 2.0, 100),
    (-0.7, 11.7, 17.5, 2.8, 1.8, 1.8, 120),
    (-1.5, 14.6, 23.5, 5.2, 2.8, 1.5, 128),
    (-5.6, 19.1, 29.2, 6.6, 3.4, 1.35, 138),
    (-11.8, 22.8, 31.5, 7.0, 3.6, 1.35, 140),
    (-18.3, 24.6, 29.0, 6.9, 3.5, 1.35, 140),
    (-23.3, 24.9, 22.2, 6.5, 3.1, 1.35, 134),
    (-25.1, 24.3, 13.0, 5.7, 2.6, 1.4, 118),
    (-23.5, 23.1, 3.5, 4.3, 1.9, 1.5, 94),
    (-20, 21.6, -4.8, 3.0, 1.6, 1.8, 90),
    (-15.5, 19.6, -12.0, 1.6, 1.1, 2.3, 90),
    (-9.6, 16.4, -18.8, 0.8, 0.6, 2.7, 90),
]
HELIX_FOOT_DEGREES = -75  # where each cross-section starts, in the same angle as the curl
HELIX_WALL = 0.17  # the outer wall is thicker than the lip, by twice this fraction of the roll's width

# Ridges, each with the radius of the fillet that blends it into the rest.
RIDGES = {
    "crus_helicis": (3.0, [(-0.6, 8.8, 16.5, 2.0), (-1.4, 7.2, 12.2, 2.1), (-4, 5.0, 9.2, 2.0),
                           (-8.2, 3.0, 7.6, 1.7), (-12.3, 2.4, 6.8, 1.3)]),
    "inferior_crus": (1.5, [(-16.4, 17.4, 7.5, 2.4), (-14.5, 16.4, 12.4, 2.0), (-10.8, 13.9, 15.2, 1.7),
                            (-7, 10.6, 16.9, 1.6), (-2.5, 7.2, 18.6, 1.5)]),
    "antihelix": (1.8, [(-11.3, 15.0, -6.2, 2.0), (-15, 17.0, -0.8, 2.5), (-16.4, 17.8, 6, 2.7),
                        (-16.4, 17.4, 13, 2.7), (-15.1, 16.2, 20, 3.0), (-12.8, 13.0, 24.8, 2.9)]),
    "antitragus": (2.2, [(0.2, 7.6, -11.0, 1.6), (-2.6, 10.8, -8.3, 2.3), (-5.3, 13.2, -6.6, 2.6),
                         (-8.3, 14.4, -7.0, 2.2), (-11.3, 15.0, -6.2, 2.0)]),
    "tragus": (2.0, [(6.2, 5.8, -6.2, 1.6), (4.5, 8.0, -3.0, 1.9), (3.5, 9.0, -0.4, 2.0),
                     (3.6, 8.4, 2.6, 1.8), (3.3, 6.7, 6.0, 1.5)]),
    "tragus_base": (3.0, [(7.6, 5.4, -3.2, 2.0), (6.8, 6.6, 0.0, 2.3), (6.6, 6.0, 3.4, 2.0)]),
}  # fmt: skip
