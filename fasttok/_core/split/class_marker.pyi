from typing_extensions import disjoint_base

from fasttok._core._stage import Marker

@disjoint_base
class ClassMarker(Marker): ...
