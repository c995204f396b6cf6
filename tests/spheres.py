"""Spheres as heads, and their exact HRTFs."""

import numpy as np
import trimesh
from scipy.special import eval_legendre, spherical_jn, spherical_yn

import pinna

RADIUS = 87.5


def ball(halvings=3):
    """With each microphone at the centre of a face."""
    sphere = trimesh.creation.icosphere(halvings, RADIUS)
    left = sphere.triangles_center[sphere.triangles_center[:, 1].argmax()]
    return pinna.Head(pinna.Mesh(np.array(sphere.vertices), np.array(sphere.faces)), {"left": left, "right": -left})


def series(frequency, microphone, positions, admittance=0, radius=RADIUS):
    """The HRTF at a point on the sphere, in the convention exp(+iωt). The admittance is in that of exp(−iωt)."""
    k = 2 * np.pi * frequency / 346180
    n = np.arange(int(k * radius) + 25)[:, None]
    azimuth, elevation = np.radians(positions[:, :2].T)
    towards = np.c_[np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    r, cosines = 1000 * positions[:, 2], towards @ microphone / np.linalg.norm(microphone)

    def hankel(x, derivative=False):
        return spherical_jn(n, x, derivative) + 1j * spherical_yn(n, x, derivative)

    on_skin = hankel(k * radius, True) + 1j * admittance * hankel(k * radius)
    total = np.sum((2 * n + 1) * eval_legendre(n, cosines) * hankel(k * r) / on_skin, 0)
    return np.conj(-r / (k * radius**2) * np.exp(-1j * k * r) * total)
