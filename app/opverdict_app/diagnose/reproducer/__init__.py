"""One result as an archive and as a bug report, from which it can be had again without opverdict."""
