from typing import final

@final
class CodeTable: ...
