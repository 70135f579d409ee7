r"""Find the matches of a pattern that no DFA can, such as one that looks far ahead.

The pattern is a graph of nodes. Walk it along the text; at a fork, take the first branch and put the other
on a stack; where a node fails, go on from the top of the stack. A look-around is a walk of its own.

    \d{1,3}(?=(?:\d{3})*\z)  on  "1234"
    takes "123", and the look-ahead fails on "4"; back to "12": it fails on "34"; back to "1": it holds

`_compile/patterns/program.py` builds the graph. A walk costs far more than a step of a DFA, so:

- A marker first finds the places where a match might start, by a looser pattern that does have a table.
- The walk above reads all the digits for each group of three, which is quadratic, and loops within loops
  are exponential. So once a search has taken long, each loop notes at which places it led to failure, or to
  the success of a look-around, and never tries those again.
- Notes are no use where the outcome depends on more than the place, as after a backreference. So there is
  also a limit on time and memory.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport SIZE_MAX, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memset

import time

from fasttok._core.common.bits cimport lowest_bit, set_bit, test_bit, unlikely
from fasttok._core.common.buffer cimport Array, Buffer, as_array, claim, release, reuse
from fasttok._core.common.finder cimport Finder
from fasttok._core.common.stage cimport Marker, Span, mask_words
from fasttok._core.common.utf8 cimport char_length, char_start, read_char

cdef enum:  # what a node does; `value` is its argument
    DONE        # the walk succeeds
    TAKE        # take a character of set `value`
    TAKE_BACK   # the same, leftwards
    FORK        # try `then`, and else `other`
    LOOP        # a fork that keeps notes under the number `value`
    LOOK        # go on if the walk from `other` succeeds; with `value`, if it fails
    ATOMIC      # go on from where the walk from `other` first succeeds
    SAVE        # put the position in register `value`
    IF_EMPTY    # go to `other` if the position is the one in register `value`
    AGAIN       # take the text between registers `value` and `value` + 1
    AGAIN_BACK  # the same, leftwards
    AT_ORIGIN   # \G

KINDS = {
    "done": DONE, "take": TAKE, "take_back": TAKE_BACK, "fork": FORK, "loop": LOOP, "look": LOOK,
    "atomic": ATOMIC, "save": SAVE, "if_empty": IF_EMPTY, "again": AGAIN, "again_back": AGAIN_BACK,
    "at_origin": AT_ORIGIN,
}

cdef enum:
    CHECK_STEPS = 1 << 16   # between two looks at the limits
    EASY_STEPS = 16         # for each byte; a search that needs more starts to keep notes
    STACK_ENTRIES = 32      # for each byte, and
    SPARE_ENTRIES = 1 << 20
    SHORT_TEXT = 32         # bytes; not worth a pass of the marker

cdef struct Node:
    uint32_t kind, value, then, other

cdef struct Entry:     # of the stack
    uint32_t kind      # FORK: a branch to try; SAVE: a register to restore; LOOP: a note to make
    uint32_t index     # of the node, register or loop
    size_t position

cdef struct Search:
    const uint8_t* text
    size_t n_bytes
    size_t origin      # where the search for the present match began
    size_t* registers  # SIZE_MAX where unset
    Buffer* stack      # Entry[]
    Buffer notes       # or empty; for each loop and position, a bit for "fails" and one for "succeeds"
    Buffer starts      # or empty; the marker's mask
    size_t n_steps, next_check
    double deadline


cdef inline int push(Search* search, uint32_t kind, uint32_t index, size_t position) except -1 nogil:
    (<Entry*>claim(search.stack, sizeof(Entry)))[0] = Entry(kind, index, position)
    return 0


cdef inline size_t note_of(const Search* search, size_t loop, size_t position) noexcept nogil:
    return 2 * (loop * (search.n_bytes + 1) + position)


cdef inline bint go_back(Search* search, size_t floor, size_t* index, size_t* position) noexcept nogil:
    # Undo all that was done since the last fork above `floor`, and move to its other branch, if there is one.
    cdef const Entry* entry
    while search.stack.size > floor:
        search.stack.size -= sizeof(Entry)
        entry = <const Entry*>(search.stack.data + search.stack.size)
        if entry.kind == FORK:
            index[0], position[0] = entry.index, entry.position
            return True
        if entry.kind == SAVE:
            search.registers[entry.index] = entry.position
        else:
            set_bit(<uint64_t*>search.notes.data, note_of(search, entry.index, entry.position))
    return False


cdef inline void succeed(Search* search, size_t floor, bint is_look) noexcept nogil:
    # The walk's forks are never taken now, but whoever called it may yet have to restore the registers.
    cdef Entry* entries = <Entry*>search.stack.data
    cdef size_t n_kept = floor // sizeof(Entry), i
    for i in range(n_kept, search.stack.size // sizeof(Entry)):
        if entries[i].kind == SAVE:
            entries[n_kept] = entries[i]
            n_kept += 1
        elif entries[i].kind == LOOP and is_look:
            set_bit(<uint64_t*>search.notes.data, note_of(search, entries[i].index, entries[i].position) + 1)
    search.stack.size = n_kept * sizeof(Entry)


cdef inline size_t take_again(Search* search, const Node* node, size_t position) noexcept nogil:
    cdef size_t start = search.registers[node.value], end = search.registers[node.value + 1]
    cdef size_t length = end - start
    cdef bint backward = node.kind == AGAIN_BACK
    if end == SIZE_MAX or start > end or length > (position if backward else search.n_bytes - position):
        return SIZE_MAX
    search.n_steps += length // 32
    if memcmp(search.text + start, search.text + position - backward * length, length):
        return SIZE_MAX
    return position - length if backward else position + length


cdef inline size_t next_start(const Search* search, size_t position) noexcept nogil:
    # The first place from `position` on at which a match might start, or the end of the text.
    cdef const uint64_t* starts = <const uint64_t*>search.starts.data
    if starts == NULL:
        return position
    cdef size_t block = position // 64
    cdef uint64_t mask = starts[block] & ~<uint64_t>0 << position % 64
    while not mask:
        block += 1
        mask = starts[block]
    return 64 * block + lowest_bit(mask)


@cython.final
cdef class Backtracker(Finder):
    """Runs a graph from its last node. `shown` is the pattern, for messages.

    Set i has the `edges` from `bounds[i]` up to `bounds[i + 1]`, and row i of `in_ascii`.
    """

    cdef Array nodes, edges, bounds, in_ascii
    cdef Marker starts
    cdef size_t entry, n_registers, n_loops
    cdef double seconds, seconds_per_byte
    cdef str shown

    def __cinit__(self, nodes, edges, bounds, in_ascii, *, size_t n_registers, size_t n_loops, Marker starts,
                  str shown, double seconds, double seconds_per_byte):
        self.nodes, self.in_ascii = as_array(nodes, "uint32"), as_array(in_ascii, "bool")
        self.edges, self.bounds = as_array(edges, "int32"), as_array(bounds, "int64")
        self.n_registers, self.n_loops = n_registers, n_loops
        self.entry = len(nodes) - 1
        self.starts, self.shown = starts, shown
        self.seconds, self.seconds_per_byte = seconds, seconds_per_byte

    cdef int find_all(self, const uint8_t* text, size_t n_bytes, Buffer* matches,
                      Buffer* scratch) except -1 nogil:
        cdef Search search
        memset(&search, 0, sizeof(Search))
        search.text, search.n_bytes, search.stack, search.next_check = text, n_bytes, scratch, CHECK_STEPS
        search.registers = <size_t*>reuse(scratch + 1, self.n_registers * sizeof(size_t))
        try:
            if self.starts is not None and n_bytes > SHORT_TEXT:
                self.mark_starts(&search)
            self.search_all(&search, matches)
        finally:
            release(&search.notes)
            release(&search.starts)
        return 0

    cdef int mark_starts(self, Search* search) except -1 nogil:
        cdef Buffer scratch[3]  # The marker needs more than a finder may use of the sheet's.
        cdef size_t n_mask_bytes = 8 * mask_words(search.n_bytes), i
        cdef uint64_t* mask = <uint64_t*>memset(reuse(&search.starts, n_mask_bytes), 0, n_mask_bytes)
        memset(scratch, 0, sizeof(scratch))
        try:
            self.starts.mark(search.text, search.n_bytes, mask, scratch)
        finally:
            for i in range(3):
                release(&scratch[i])
        set_bit(mask, search.n_bytes)
        return 0

    cdef int search_all(self, Search* search, Buffer* matches) except -1 nogil:
        cdef size_t position = 0, last_end = SIZE_MAX, end
        memset(search.registers, 0xFF, self.n_registers * sizeof(size_t))
        search.stack.size = 0
        while True:
            position = next_start(search, position)
            end = self.walk(search, self.entry, position, False)
            if end != SIZE_MAX:
                go_back(search, 0, NULL, NULL)  # No fork is left, so this only restores the registers.
                if end != last_end:
                    (<Span*>claim(matches, sizeof(Span)))[0] = Span(position, end)
                last_end = end
            if position == search.n_bytes:
                return 0
            position = end if position < end != SIZE_MAX else position + char_length(search.text[position])
            if end != SIZE_MAX:
                search.origin = position

    cdef size_t walk(self, Search* search, size_t index, size_t position, bint is_look) except? 0 nogil:
        # Return where the walk ends, or SIZE_MAX if it fails. A look-around's end means nothing.
        cdef size_t floor = search.stack.size, note
        cdef const Node* node
        while True:
            search.n_steps += 1
            if unlikely(search.n_steps > search.next_check):
                self.check_limits(search)
            node = <const Node*>self.nodes.data + index
            index = node.then
            if node.kind == TAKE or node.kind == TAKE_BACK:
                position = self.take(search, node, position)
            elif node.kind == FORK or node.kind == LOOP:
                # At the origin \G holds, which it did not when an earlier search made the note.
                if node.kind == LOOP and search.notes.size and position != search.origin:
                    note = note_of(search, node.value, position)
                    if test_bit(<uint64_t*>search.notes.data, note + 1):
                        break
                    if test_bit(<uint64_t*>search.notes.data, note):
                        position = SIZE_MAX
                    else:
                        push(search, LOOP, node.value, position)
                if position != SIZE_MAX:
                    push(search, FORK, node.other, position)
            elif node.kind == LOOK:
                if (self.walk(search, node.other, position, True) == SIZE_MAX) != node.value:
                    position = SIZE_MAX
            elif node.kind == ATOMIC:
                position = self.walk(search, node.other, position, False)
            elif node.kind == SAVE:
                push(search, SAVE, node.value, search.registers[node.value])
                search.registers[node.value] = position
            elif node.kind == IF_EMPTY:
                index = node.other if search.registers[node.value] == position else node.then
            elif node.kind == AT_ORIGIN:
                position = position if position == search.origin else SIZE_MAX
            elif node.kind == DONE:
                break
            else:
                position = take_again(search, node, position)
            if position == SIZE_MAX and not go_back(search, floor, &index, &position):
                return SIZE_MAX
        succeed(search, floor, is_look)
        return position

    cdef inline size_t take(self, const Search* search, const Node* node, size_t position) noexcept nogil:
        cdef bint backward = node.kind == TAKE_BACK
        cdef uint32_t code
        if position == (0 if backward else search.n_bytes):
            return SIZE_MAX
        if backward:
            position = char_start(search.text, position - 1)
            read_char(search.text + position, &code)
        else:
            position += read_char(search.text + position, &code)
        return position if self.holds(node.value, code) else SIZE_MAX

    cdef inline bint holds(self, size_t number, uint32_t code) noexcept nogil:
        # A set holds a character if an odd number of its edges are not above it.
        if code < 0x80:
            return (<const uint8_t*>self.in_ascii.data)[0x80 * number + code]
        cdef const uint64_t* bounds = <const uint64_t*>self.bounds.data + number
        cdef size_t low = bounds[0], high = bounds[1], middle
        while low < high:
            middle = (low + high) // 2
            if (<const uint32_t*>self.edges.data)[middle] <= code:
                low = middle + 1
            else:
                high = middle
        return (low - bounds[0]) & 1

    cdef int check_limits(self, Search* search) except -1 with gil:
        cdef size_t n_note_bytes = 8 * (note_of(search, self.n_loops, 0) // 64 + 1)
        cdef double allowed = self.seconds + self.seconds_per_byte * search.n_bytes
        PyErr_CheckSignals()
        search.next_check = search.n_steps + CHECK_STEPS
        search.deadline = search.deadline or time.thread_time() + allowed
        advice = f"on a text of {search.n_bytes:,} bytes; it backtracks too much, so simplify it"
        if time.thread_time() > search.deadline:
            raise TimeoutError(f"the regex {self.shown} took over {allowed:.0f} s {advice}")
        if search.stack.size // sizeof(Entry) > STACK_ENTRIES * search.n_bytes + SPARE_ENTRIES:
            raise ValueError(f"the regex {self.shown} took over {search.stack.size >> 20} MB {advice}")
        if self.n_loops and not search.notes.size and search.n_steps > EASY_STEPS * search.n_bytes:
            memset(reuse(&search.notes, n_note_bytes), 0, n_note_bytes)
        return 0
