"""Each pass offers a search smaller or plainer drafts. None needs to know whether they are valid."""
