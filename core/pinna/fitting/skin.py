"""The name under which `anatomy.variation` imports this."""

from pinna.fitting.elastic import ElasticSurface as Skin

__all__ = ["Skin"]
