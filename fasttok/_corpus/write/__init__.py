"""Making a corpus.

`job` is the public entry, and `encoding` lists its steps. The `first_pass` turns text into parts. Where those
are not the result itself, the `second_pass` lays them out. Both store ids in `shards`, and `records` keeps
where each document came from. A crew (`crews`) says which machine runs what. All of it happens in a folder of
`work`, which `execute` opens and at last publishes.
"""
