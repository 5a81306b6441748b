"""Short graphs that optimisers rewrite, each beside its neighbours for which the rewrite would be wrong."""
