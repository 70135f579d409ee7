"""Token texts and ids, stored as one blob with arrays beside it."""
cimport cython
from libc.string cimport memset

import numpy as np

from fasttok._core.common.bits cimport hash_bytes, secret_seed
from fasttok._core.common.buffer cimport (
    Array, OwnedBuffer, append, append_u32, as_array, release, reserve, reuse,
)
from fasttok._core.common.utf8 cimport append_str

MAX_ID = ID_LIMIT - 1


@cython.final
cdef class Vocabulary:
    """An immutable two-way map between token texts and ids.

    Built from a dict of text to id, or from a list whose positions are the ids.
    """

    def __cinit__(self, tokens=()):
        reserve(&self._blob, 0)
        reserve(&self._ids, 0)
        append_u32(&self._bounds, 0)
        if isinstance(tokens, dict):
            for token, id in (<dict>tokens).items():
                append_str(&self._blob, token)
                self._add(id)
        else:
            for id, token in enumerate(tokens):
                append_str(&self._blob, token)
                self._add(id)
        self._index()

    def __dealloc__(self):
        release(&self._blob)
        release(&self._bounds)
        release(&self._ids)
        release(&self._entry_of_id)
        release(&self._slots)

    @staticmethod
    def from_arrays(bytes blob not None, bounds, ids):
        """Rebuild a vocabulary from `arrays()`. Texts that are not UTF-8 serve kernels only."""
        cdef Vocabulary self = Vocabulary()
        cdef Array bound_array = as_array(bounds, np.uint32), id_array = as_array(ids, np.uint32)
        cdef const uint32_t* edges = <const uint32_t*>bound_array.data
        cdef size_t i
        if bound_array.size != id_array.size + 1:
            raise ValueError(f"{id_array.size} ids need {id_array.size + 1} bounds, not {bound_array.size}")
        for i in range(id_array.size):
            if not edges[i] <= edges[i + 1] <= len(blob):
                raise ValueError(f"the bounds of token {i} lie outside the vocabulary's text")
            append(&self._blob, <char*>blob + edges[i], edges[i + 1] - edges[i])
            self._add((<const uint32_t*>id_array.data)[i])
        self._index()
        return self

    cdef int _add(self, object id) except -1:
        # Close the entry whose text was just appended to the blob.
        if not (type(id) is int or isinstance(id, np.integer)) or not 0 <= id < ID_LIMIT:
            raise ValueError(f"token id {id!r} is not a whole number from 0 to {MAX_ID:,}")
        if self._blob.size >> 31 or self._ids.size >= 4 * ID_LIMIT:
            raise ValueError(f"a vocabulary may hold {ID_LIMIT:,} tokens and 2 GB of text at most")
        append_u32(&self._bounds, self._blob.size)
        append_u32(&self._ids, id)
        return 0

    cdef int _index(self) except -1:
        cdef VocabularyView* view = &self.view
        cdef size_t n_slots = 4, entry, slot, n_bytes
        cdef uint64_t hashed
        view.n_entries = self._ids.size // 4
        view.blob = self._blob.data
        view.bounds = <uint32_t*>self._bounds.data
        view.ids = <uint32_t*>self._ids.data
        for entry in range(view.n_entries):
            view.n_ids = max(view.n_ids, view.ids[entry] + 1)
        while n_slots < 2 * view.n_entries:
            n_slots *= 2
        cdef int32_t* entry_of_id = <int32_t*>memset(
            reuse(&self._entry_of_id, 4 * view.n_ids), 0xFF, 4 * view.n_ids)
        cdef uint32_t* slots = <uint32_t*>memset(reuse(&self._slots, 4 * n_slots), 0, 4 * n_slots)
        view.entry_of_id = entry_of_id
        view.slots = slots
        view.slot_mask = n_slots - 1
        view.seed = secret_seed()
        for entry in range(view.n_entries):
            n_bytes = view.bounds[entry + 1] - view.bounds[entry]
            hashed = hash_token(view, view.blob + view.bounds[entry], n_bytes)
            slot = find_slot(view, view.blob + view.bounds[entry], n_bytes, hashed)
            slots[slot] = (hashed >> 57 << 25) | (entry + 1)
            entry_of_id[view.ids[entry]] = entry
        return 0

    @property
    def n_ids(self):
        """One more than the largest id."""
        return self.view.n_ids

    def __len__(self):
        return self.view.n_entries

    def id_of(self, token):
        """Return a token's id, or None."""
        cdef OwnedBuffer text = OwnedBuffer()
        append_str(&text.buffer, token)
        cdef int32_t id = find_id(&self.view, text.buffer.data, text.buffer.size)
        return None if id < 0 else id

    def token_of(self, id):
        """Return an id's token, or None."""
        if not 0 <= id < self.view.n_ids or self.view.entry_of_id[<size_t>id] < 0:
            return None
        return text_of(&self.view, self.view.entry_of_id[<size_t>id])

    def tokens(self):
        """Return every entry's text, in the order given."""
        return [text_of(&self.view, entry) for entry in range(self.view.n_entries)]

    def to_dict(self):
        """Return a new dict of text to id."""
        return {text_of(&self.view, entry): self.view.ids[entry] for entry in range(self.view.n_entries)}

    def arrays(self):
        """Return (blob, bounds, ids): entry i is blob[bounds[i]:bounds[i + 1]], with the id ids[i]."""
        return (
            self._blob.data[:self._blob.size],
            np.frombuffer(self._bounds.data[:self._bounds.size], np.uint32),
            np.frombuffer(self._ids.data[:self._ids.size], np.uint32),
        )

    def __reduce__(self):
        blob, bounds, ids = self.arrays()
        return restore_vocabulary, (blob, bounds.tobytes(), ids.tobytes())

    def __eq__(self, other):
        return isinstance(other, Vocabulary) and self.__reduce__() == other.__reduce__()

    def __hash__(self):
        return hash_bytes(self._blob.data, self._blob.size) >> 2

    def __repr__(self):
        return f"<{len(self):,} tokens>"


cdef inline str text_of(const VocabularyView* view, size_t entry):
    return view.blob[view.bounds[entry]:view.bounds[entry + 1]].decode()


def restore_vocabulary(blob, bounds, ids):
    """Unpickle a vocabulary. Stored pickles name this function."""
    return Vocabulary.from_arrays(blob, np.frombuffer(bounds, np.uint32), np.frombuffer(ids, np.uint32))
