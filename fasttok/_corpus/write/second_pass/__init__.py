"""The second pass: from stored ids to a new layout. It ends a job that made parts, and it is all of `mix`.

The stored ids count as one long array, the `pool`. From the documents' lengths alone, `choose` and `arrange`
decide which are stored and in what order, and `route` writes that down as moves. `copy` then fills the
shards, task by task. `steps` runs the four in turn.
"""
