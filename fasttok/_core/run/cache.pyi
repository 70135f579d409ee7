from typing import final

@final
class Table: ...

@final
class WordCache:
    @property
    def generation(self) -> int: ...
