"""Whale and particle swarms, as optimisers and as scikit-learn estimators."""

from pulmo.swarm.chooser import ClassifierSelector
from pulmo.swarm.particles import particle_search
from pulmo.swarm.search import SearchResult
from pulmo.swarm.selector import WhaleFeatureSelector
from pulmo.swarm.svc import SwarmSVC
from pulmo.swarm.whale import SubsetResult, whale_search, whale_subset_search

__all__ = [
    "ClassifierSelector",
    "SearchResult",
    "SubsetResult",
    "SwarmSVC",
    "WhaleFeatureSelector",
    "particle_search",
    "whale_search",
    "whale_subset_search",
]
