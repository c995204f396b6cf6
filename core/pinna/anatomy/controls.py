"""Where the rig's curves, shape keys, regions and landmarks lie on the template, in mm in the ear frame."""

Point = tuple[float, float, float]

# Each curve is the circular arc through three points inside its ridge: start, middle, end. Neighbours keep
# about 6 mm apart, so that the tissue between two handles that move against each other does not fold.
CURVES = {
    "lobulus": [(3, 7.3, -21.5), (-1.9, 10.5, -23), (-6.6, 12.8, -20.5)],
    "helix_low": [(-12.8, 16.0, -14.5), (-18.7, 19.2, -6.5), (-22.9, 20.8, 2)],
    "helix_middle": [(-25.4, 21.5, 9), (-25.7, 22.2, 16.5), (-23.2, 22.5, 24)],
    "helix_up": [(-17.3, 21.8, 30.8), (-7.6, 17.8, 31.4), (-0.5, 10.8, 20.5)],
    "tragus": [(5, 7.3, -4.3), (3.7, 8.9, -0.3), (3.6, 7.6, 4.2)],
    "antitragus": [(-1.4, 9.6, -9.6), (-5, 13.3, -6.8), (-9, 14.5, -6.9)],
    "anthelix": [(-14, 16.6, -2.5), (-16, 17.7, 3.5), (-16.5, 17.8, 9.5)],
    "crus_inferius_anthelicis": [(-12, 14.8, 14.5), (-9.2, 12.5, 16), (-6, 9.7, 17.3)],
    "crus_superius_anthelicis": [(-16.6, 17.8, 16.2), (-15.6, 17.3, 19.7), (-14, 16.2, 22.8)],
}

# Each key at weight 1: its displacement (x, y, z), the distance through tissue at which that has fallen to
# 61 %, and the stroke on which it acts in full. Without a displacement, the key widens about the y axis.
KEYS: dict[str, tuple[Point | None, float, list[Point]]] = {
    "antitragus_crease": ((0, -2.2, 0), 3.2, [(-2.4, 12.6, -13), (-6.6, 15.4, -11), (-11.3, 17, -10)]),
    "cavum_conchae_depth": ((0, -3.1, 0), 4.5, [(-5.2, 2, -2), (-8, 2.8, 0), (-9, 3.2, 2.5)]),
    "cymba_conchae_depth": ((0, -3.1, 0), 3.8, [(-7, 4.2, 13), (-9.1, 4.4, 11.8), (-11.1, 5, 10)]),
    "crus_helicis_prominence": ((0, 2.5, 0), 3.5, [(-1.7, 9.2, 11.8), (-4.2, 7, 9.2), (-8.2, 4.8, 7.6)]),
    "upper_helix_depth": ((0.2, 1.9, 1.1), 3.8, [(-5, 17, 27), (-11.1, 21.3, 29), (-16.1, 23, 28)]),
    "middle_helix_depth": ((-1.1, 1.9, 0.2), 3.8, [(-20.8, 23.5, 23), (-23.2, 23.4, 17), (-23.4, 22.8, 10)]),
    "lower_helix_depth": ((-0.4, 2.2, -0.2), 3.5, [(-22.7, 22.8, 2), (-19.5, 21.5, -5), (-15.1, 19.5, -12)]),
    "lobulus_form": ((0.5, 0, -3.8), 5.6, [(4.5, 6.5, -24.5), (0, 9.3, -26.8), (-4.3, 10.6, -26.4)]),
    "scapha_depth": ((0, -2, 0), 3.5, [(-17.3, 18, 25.5), (-21.3, 18.6, 15), (-19.4, 18.6, 0)]),
    "fossa_triangularis_depth": ((0.8, -2.5, 0), 3.8, [(-6.3, 10, 23), (-8.3, 11.4, 22), (-10, 13.6, 20.8)]),
    "crus_inferius_anthelicis_lower_crease": ((0, -0.5, 2.2), 3.2,
                                              [(-6.6, 7.5, 15.8), (-9.8, 9.5, 14.8), (-12.7, 11.5, 12.5)]),
    "crus_inferius_anthelicis_upper_crease": ((0.4, -1.8, -0.4), 2.8,
                                              [(-5.7, 10.4, 19.6), (-9, 13.4, 18.6), (-11.7, 16.6, 17)]),
    "crus_superius_anthelicis_lower_crease": ((0.5, -1.9, 0), 2.9,
                                              [(-10.4, 15, 24.5), (-11.9, 17, 21.5), (-13.1, 18.4, 18.5)]),
    "crus_superius_anthelicis_upper_crease": ((0, -1.9, 0), 3.0,
                                              [(-14.8, 17.8, 26), (-17.3, 19, 22), (-18.8, 19.6, 17)]),
    "tragus_upper_dent": ((1.1, -1.8, 0), 3.0, [(1.8, 8, 4.2), (3, 8.8, 5), (4.5, 8.8, 5.5)]),
    "crus_helicis_upper_dent": ((0.2, -1.4, -0.5), 3.0, [(-4.2, 7, 13.5), (-5.4, 5.6, 11.4), (-7.9, 4.6, 9.8)]),
    "crus_helicis_lower_dent": ((0, -1.4, 0.6), 3.2, [(-0.4, 6, 8.8), (-3, 4, 6.8), (-6.6, 3.2, 5.2)]),
    "ear_canal_diameter": (None, 4.5, [(0.5, 0, 0.5), (0, 0, 0), (0, 0, -0.5)]),
}  # fmt: skip
CANAL_WIDENING = 0.5  # mm of displacement per mm from the canal's axis

# A vertex belongs to the region whose stroke is nearest along the skin. The scalp is wherever the head is bare.
REGIONS: dict[str, list[Point]] = {
    "helix": [(-0.7, 11.7, 17.5), (-1.5, 14.6, 23.5), (-5.6, 18.9, 29.2), (-11.8, 22.6, 31.5), (-18.3, 24.4, 29),
              (-23.3, 24.7, 22.2), (-25.1, 24.1, 13), (-23.5, 23.1, 3.5), (-20, 21.6, -4.8), (-15.5, 19.6, -12)],
    "crus_helicis": [(-1.4, 9.4, 12.2), (-4, 7.2, 9.2), (-8.2, 5, 7.6)],
    "scapha": [(-10, 15.2, 29), (-16.9, 17.8, 26.5), (-21.2, 18.5, 18.5), (-21.5, 18.6, 10), (-19.5, 18.6, 1.5),
               (-16.2, 18.2, -6)],
    "anthelix": [(-12.3, 18, -4.5), (-15.1, 20.2, 0), (-16.1, 20.8, 6), (-15.9, 20.6, 12.5)],
    "crus_inferius_anthelicis": [(-11.9, 16.8, 14.2), (-8.8, 13.8, 16), (-5.1, 10.6, 17.4)],
    "crus_superius_anthelicis": [(-16.1, 20.4, 17), (-14.8, 19.8, 21), (-12.7, 17.8, 25)],
    "fossa_triangularis": [(-5, 9.6, 23.5), (-8, 11.2, 22.5), (-10.4, 14.2, 20.4)],
    "cymba_conchae": [(-5.8, 5, 14.5), (-9.1, 4.6, 12.6), (-13, 7.5, 10)],
    "cavum_conchae": [(-3.3, 3.5, -6.5), (-7.1, 2.2, -2), (-11.3, 4.5, 0.5), (-14.2, 9, 2.5)],
    "ear_canal": [(1, 0, 1), (0, 0, 0), (0.5, 0, -1)],
    "tragus": [(4.2, 9.6, -3.4), (3.4, 11, -0.3), (3.4, 9.6, 4)],
    "antitragus": [(-2.3, 12.8, -8), (-5.1, 16, -6.2), (-8.5, 16.8, -6.8)],
    "intertragic_notch": [(3.2, 4.5, -8.4), (3, 7, -9.8), (2.8, 8.4, -11)],
    "lobulus": [(3, 10.4, -19), (1, 9, -26.4), (-4.7, 12, -25), (-7.6, 15.8, -19)],
    "back": [(-7.6, 11, 29.5), (-14.8, 13.6, 25), (-20.4, 13.5, 15), (-19.5, 12.5, 3), (-15.1, 11, -8),
             (-6.6, 7.5, -17)],
}  # fmt: skip

# The ends of the anthropometric measurements. Each becomes the vertex nearest to it.
LANDMARKS = {
    "canal": (0, 0, 0),
    "notch_bottom": (2.6, 7.2, -9.7),
    "notch_front": (4.4, 6.4, -5.5),
    "notch_back": (-0.9, 9.8, -7.4),
    "crus_helicis": (-4.9, 6.6, 8.8),
    "cymba_top": (-7.3, 11, 15.3),
    "fossa_top": (-11, 20.6, 28.7),
    "tragus_edge": (1.6, 9, -0.3),
    "tragus_top": (3.6, 11, -0.3),
    "cavum_back": (-13.0, 17, -0.8),
}
