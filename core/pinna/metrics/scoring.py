# ruff: noqa
from pinna.metrics.pairs import Pair, matched_pairs, prediction_pairs
from pinna.metrics.scores import scored_pairs as score
