"""The service's side of the workers: leases on shards, the queue, and who is serving what."""
