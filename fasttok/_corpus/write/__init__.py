"""Making a corpus.

`job` is the public entry, and `encoding` cuts the inputs into `units`. Each unit is a `lane` of the
`conveyor`, whose threads read its chunks, turn them into ids (`encoder`, `loads`) and store them as a `part`
in `shards`. Where the parts are not the result itself, the `second_pass` lays them out. A crew (`crews`) says
which machine runs what. All of it happens in the `work_folder`, which `execute` opens and at last publishes.
"""
