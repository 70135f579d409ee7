"""Fields out of JSON records, without the GIL.

`json.loads(line)["text"]` builds an object for every value, only to throw all but one away. This is a
recursive-descent parser that builds nothing: it checks the grammar of each value and steps over it, and
only the wanted string stays in the output, unescaped.

    {"id": 7, "text": "a\\nb", "tags": ["x"]}   ->   a, newline, b

Nearly all of a corpus is inside strings, which json_values.pxd reads 32 bytes at a time. Every string is
unescaped to the end of the output, and an unwanted one is then overwritten, so one routine serves both.
Nested values are skipped with a stack of their closing brackets, so no input can overflow the C stack.

When rows are filtered or several fields are joined, the same walk notes only where each wanted value
lies, and selection.pyx reads those that it needs.

The grammar is that of Python's ``json``: NaN and Infinity pass, and the last of two equal keys wins.
"""
cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp, memset, strlen

from fasttok._core.common.buffer cimport Buffer, append, claim, release, reserve
from fasttok._core.common.utf8 cimport valid_length
from fasttok._core.io.json_values cimport JsonString, prepare_json, unescape
from fasttok._core.io.records cimport Records, find_byte, skip_spaces

cdef enum:
    DEPTH_LIMIT = 512
    LONGEST_ATOM = 12  # an escaped surrogate pair: a failure this near the end may be a mere cut

MAX_DEPTH = DEPTH_LIMIT
prepare_json()

cdef struct Parser:
    const uint8_t* data
    size_t at
    size_t end
    size_t limit        # >= end; strings may be searched this far, since a newline at `end` stops them
    uint8_t* out        # strings are unescaped to here; it never gets ahead of `at`
    uint8_t* text       # where the wanted string goes
    bint has_surrogate  # in the last string read
    bint is_found

cdef struct Node:       # a field, or an object on the way to one; its descendants follow it
    int64_t parent
    const char* key
    size_t n_key


@cython.final
cdef class FieldTree:
    """The fields to locate. `paths` lists them with the objects that hold them, the record itself first."""

    cdef readonly list paths
    cdef list _keys
    cdef Buffer _nodes
    cdef size_t n_nodes

    def __cinit__(self, paths):
        cdef Node node
        self.paths = sorted({tuple(path[:n]) for path in paths for n in range(len(path) + 1)} | {()})
        self._keys = [join_path(path) and path[len(path) - 1].encode() for path in self.paths]
        for path, key in zip(self.paths, self._keys):
            node = Node(self.paths.index(path[:len(path) - 1]) if path else -1, <bytes>key, len(key))
            append(&self._nodes, &node, sizeof(Node))
        self.n_nodes = len(self.paths)

    def __dealloc__(self):
        release(&self._nodes)


cdef inline uint8_t peek(Parser* parser) noexcept nogil:
    """Skip white space and return the next byte, or 0 at the end."""
    parser.at = skip_spaces(parser.data, parser.at, parser.end)
    return parser.data[parser.at] if parser.at < parser.end else 0


cdef inline bint accept(Parser* parser, uint8_t byte) noexcept nogil:
    if peek(parser) != byte:
        return False
    parser.at += 1
    return True


cdef inline bint accept_word(Parser* parser, const char* word) noexcept nogil:
    cdef size_t n = strlen(word)
    if parser.end - parser.at < n or memcmp(parser.data + parser.at, word, n) != 0:
        return False
    parser.at += n
    return True


cdef bint read_string(Parser* parser) noexcept nogil:
    if not accept(parser, c'"'):
        return False
    cdef JsonString string = JsonString(parser.data + parser.at, parser.data + parser.limit, parser.out, 0)
    cdef bint is_valid = unescape(&string)
    parser.at, parser.out, parser.has_surrogate = string.at - parser.data, string.out, string.has_surrogate
    return is_valid


cdef inline bint skip_string(Parser* parser) noexcept nogil:
    cdef uint8_t* out = parser.out
    cdef bint is_valid = read_string(parser)
    parser.out = out
    return is_valid


cdef inline bint skip_digits(Parser* parser) noexcept nogil:
    cdef size_t start = parser.at
    while parser.at < parser.end and c'0' <= parser.data[parser.at] <= c'9':
        parser.at += 1
    return parser.at > start


cdef bint skip_scalar(Parser* parser) noexcept nogil:
    if peek(parser) == c'"':
        return skip_string(parser)
    if accept_word(parser, "true") or accept_word(parser, "false"):
        return True
    if accept_word(parser, "null") or accept_word(parser, "NaN"):
        return True
    accept_word(parser, "-")
    if accept_word(parser, "Infinity"):
        return True
    if not (accept_word(parser, "0") or skip_digits(parser)):
        return False
    if accept_word(parser, ".") and not skip_digits(parser):
        return False
    if accept_word(parser, "e") or accept_word(parser, "E"):
        if not accept_word(parser, "+"):
            accept_word(parser, "-")
        return skip_digits(parser)
    return True


cdef bint skip_value(Parser* parser) noexcept nogil:
    cdef uint8_t[DEPTH_LIMIT] closers
    cdef size_t depth = 0
    cdef uint8_t first
    while True:
        if depth and closers[depth - 1] == c'}' and not (skip_string(parser) and accept(parser, c':')):
            return False
        first = peek(parser)
        if first == c'{' or first == c'[':
            if depth == DEPTH_LIMIT:
                return False
            parser.at += 1
            closers[depth] = c'}' if first == c'{' else c']'
            if not accept(parser, closers[depth]):
                depth += 1
                continue
        elif not skip_scalar(parser):
            return False
        while depth and accept(parser, closers[depth - 1]):
            depth -= 1
        if depth == 0:
            return True
        if not accept(parser, c','):
            return False


cdef bint read_field(Parser* parser, const char* path) noexcept nogil:
    """Read a value, and keep the string at `path`: keys that each end with NUL, then an empty one.

    It recurses once per key of the path, whatever the input.
    """
    cdef size_t n_key = strlen(path)
    cdef uint8_t* key
    cdef bint is_wanted
    parser.is_found = False
    parser.out = parser.text
    if n_key == 0 and peek(parser) == c'"':
        parser.is_found = read_string(parser)
        if not parser.is_found:
            return False
        parser.is_found = not parser.has_surrogate
        return True
    if n_key == 0 or not accept(parser, c'{'):
        return skip_value(parser)
    if accept(parser, c'}'):
        return True
    while True:
        key = parser.out
        if not (read_string(parser) and accept(parser, c':')):
            return False
        is_wanted = <size_t>(parser.out - key) == n_key and memcmp(key, path, n_key) == 0
        parser.out = key
        if not (read_field(parser, path + n_key + 1) if is_wanted else skip_value(parser)):
            return False
        if not accept(parser, c','):
            return accept(parser, c'}')


cdef bint locate(Parser* parser, FieldTree tree, int64_t node, int64_t* spans) noexcept nogil:
    """Read the value of a node, and note its span and those of its descendants."""
    cdef const Node* nodes = <const Node*>tree._nodes.data
    cdef size_t end = node + 1, child, n_key
    while end < tree.n_nodes and nodes[end].parent >= node:
        end += 1
    memset(spans + 2 * node, 0xFF, (end - node) * 2 * sizeof(int64_t))  # the last of two equal keys wins
    peek(parser)
    spans[2 * node] = parser.at
    if end == node + 1 or not accept(parser, c'{'):
        if not skip_value(parser):
            return False
    elif not accept(parser, c'}'):
        while True:
            if not (read_string(parser) and accept(parser, c':')):
                return False
            n_key, parser.out, child = parser.out - parser.text, parser.text, node + 1
            while child < end and not (nodes[child].parent == node and nodes[child].n_key == n_key
                                       and memcmp(nodes[child].key, parser.text, n_key) == 0):
                child += 1
            if not (locate(parser, tree, child, spans) if child < end else skip_value(parser)):
                return False
            if accept(parser, c'}'):
                break
            if not accept(parser, c','):
                return False
    spans[2 * node + 1] = parser.at
    return True


cdef int read_record(Records found, Parser* parser, const char* path, FieldTree tree) except -1 nogil:
    """Return whether a valid value comes next. What it holds is not the output's until `store`."""
    if tree is None:
        return read_field(parser, path)
    reserve(&found.spans, tree.n_nodes * 2 * sizeof(int64_t))
    return locate(parser, tree, 0, <int64_t*>(found.spans.data + found.spans.size))


cdef inline Parser start_parser(Records found, size_t start, size_t end) noexcept nogil:
    cdef uint8_t* text = found.text.data + found.text.size
    return Parser(found.data, start, end, found.n_bytes, text, text, False, False)


cdef int store(Records found, const Parser* parser, size_t start, size_t end, bint is_whole,
               FieldTree tree) except -1 nogil:
    if is_whole and tree is None:
        return found.keep_copy(start, end)
    if (tree is None and not parser.is_found) or valid_length(found.data + start, end - start) != end - start:
        return found.reject(start, end)
    if tree is None:
        found.text.size = parser.out - found.text.data
    else:
        claim(&found.spans, tree.n_nodes * 2 * sizeof(int64_t))
    return found.keep()


cdef bytes join_path(keys):
    if len(keys) > DEPTH_LIMIT or not all([key and "\0" not in key for key in keys]):
        raise ValueError(f"{'.'.join(keys)!r} cannot be the name of a field")
    return "".join([key + "\0" for key in keys]).encode()


def scan_json_lines(data, keys, FieldTree tree=None):
    """Find the string under `keys` in each line that is not blank. No keys give the lines themselves.

    With a `tree`, find its spans in `data` instead.
    """
    cdef Records found = Records(data)
    cdef bytes joined = join_path(keys)
    cdef const char* path = joined
    cdef size_t start = 0, end
    cdef Parser parser
    with nogil:
        while start < found.n_bytes:
            end = find_byte(found.data, start, found.n_bytes, c'\n')
            parser = start_parser(found, start, end)
            accept_word(&parser, b"\xef\xbb\xbf")  # `cat` leaves each file's byte-order mark
            start = parser.at
            if skip_spaces(found.data, start, end) < end:
                if read_record(found, &parser, path, tree) and skip_spaces(found.data, parser.at, end) == end:
                    store(found, &parser, start, end, path[0] == 0, tree)
                else:
                    found.reject(start, end)
            found.n_lines += end < found.n_bytes
            found.n_consumed = start = min(end + 1, found.n_bytes)
    return found


def scan_json_array(data, keys, FieldTree tree=None):
    """Scan an array's items, from just after its bracket or a comma. A string is its own document.

    Return the records, and whether what stopped the scan is broken however the file goes on.
    The closing bracket is left unconsumed.
    """
    cdef Records found = Records(data)
    cdef bytes joined = join_path(keys)
    cdef const char* path = joined
    cdef size_t start, end
    cdef bint is_string, is_broken = False
    cdef Parser parser
    with nogil:
        while True:
            parser = start_parser(found, found.n_consumed, found.n_bytes)
            is_string = peek(&parser) == c'"'
            start = parser.at
            found.consume(start)
            if peek(&parser) == c']':
                break
            is_broken = not read_record(found, &parser, <const char*>"" if is_string else path, tree)
            end = parser.at
            if is_broken or not (accept(&parser, c',') or peek(&parser) == c']'):
                is_broken = parser.at + LONGEST_ATOM < found.n_bytes
                break
            store(found, &parser, start, end, path[0] == 0, tree)
            found.consume(parser.at)
    return found, is_broken
