"""The first pass: from text to stored ids, in the order of the input.

The inputs are cut into `units`. Each is a `lane` of the `conveyor`, whose threads read its chunks, turn them
into ids (`encoder`, `frame`, `chat`), make those ready to store (`loads`), and write them to its `part`.
"""
