from typing import final

@final
class OwnedBuffer: ...
