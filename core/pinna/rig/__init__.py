"""The parametric ear: parameters, template and deformation."""
