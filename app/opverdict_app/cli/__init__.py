"""The `opverdict` command. Commands import their machinery when called, so that --help is instant."""
