from typing import final

@final
class Builder: ...
