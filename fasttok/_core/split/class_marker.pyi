from typing_extensions import disjoint_base

from fasttok._core.common.stage import Marker

@disjoint_base
class ClassMarker(Marker): ...
