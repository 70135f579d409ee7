"""The step behind NFC, NFD, NFKC and NFKD."""

from __future__ import annotations

import numpy as np

from fasttok._base.frozen import frozen
from fasttok._compile.ends import Ends, frees_left, possible
from fasttok._compile.step import Seam, Step
from fasttok._core.common.stage import Stage
from fasttok._core.normalize.compose import Composer
from fasttok._unicode import normalization
from fasttok._unicode.charsets import EVERYTHING, NOTHING, CharSet

# Hangul syllables decompose by arithmetic, so no table lists them.
_SYLLABLES = CharSet.between("\uac00", "\ud7a3")
_JAMO = CharSet.between("\u1100", "\u11c2")


@frozen(slots=True)
class NormalForm(Step):
    """Bring text into the Unicode normal form `name`, in lower case."""

    name: str

    @property
    def _composes(self) -> bool:
        return self.name.endswith("c")

    @property
    def _parts(self) -> normalization.Expansions:
        return normalization.expansions("compatible" if "k" in self.name else "canonical")

    def stage(self) -> Stage:
        triples = normalization.array("compositions").reshape(-1, 3).astype(np.uint64)
        pairs = triples @ np.array([1 << 42, 1 << 21, 1], np.uint64)
        return Composer(
            *self._parts,
            marks=normalization.array("combining_classes"),
            pairs=pairs if self._composes else pairs[:0],
            changing=normalization.characters(f"never_in_{self.name}"),
            joining=normalization.characters("joins_back") if self._composes else NOTHING,
        )

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        if not after:
            return []
        ends = Ends.of(self._parts)
        # Nothing is reordered or composed across the place before one of these.
        starters = normalization.characters("starters")
        if self._composes:
            starters -= normalization.characters("joins_back")
        seams = []
        for seam in after:
            if seam.right == EVERYTHING and not self._composes:
                seams.append(Seam(_with_hangul(ends.ending_in(seam.left & starters), seam.left), EVERYTHING))
                if seam.left != EVERYTHING:
                    continue
            left = EVERYTHING if frees_left(seam, alone) else self._ending_in(seam.left, ends, starters)
            right = self._safe_bases(seam.right) if self._composes else seam.right
            seams.append(Seam(left, _with_hangul(ends.starting_in(right & starters), right)))
        return possible(seams)

    def _ending_in(self, chars: CharSet, ends: Ends, starters: CharSet) -> CharSet:
        """Return characters after which the result ends in `chars`, whatever came before them."""
        if self._composes:
            return (chars & starters) - normalization.characters(f"never_in_{self.name}")
        return _with_hangul(ends.ending_in(chars) & ends.starting_in(starters), chars)

    def _safe_bases(self, chars: CharSet) -> CharSet:
        """Return those of `chars` that still are among `chars` after taking in any marks."""
        canonical = Ends.of(normalization.expansions("canonical"))
        composites = normalization.characters("composites").contains(canonical.codes)
        unsafe = CharSet.from_codes(canonical.firsts[composites & ~chars.contains(canonical.codes)])
        return chars - unsafe - _JAMO if _SYLLABLES - chars else chars - unsafe


def _with_hangul(preimage: CharSet, chars: CharSet) -> CharSet:
    """Keep the syllables in a preimage of `chars` only if all their letters are among `chars`."""
    return preimage - _SYLLABLES if _JAMO - chars else preimage
