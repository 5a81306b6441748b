"""Whether a model fares as well on one backend or release as on another: `opverdict compare`."""
