"""Reading many small text files with one release of the GIL.

In Python a file takes four system calls, and after each the thread waits its turn for the GIL. For files of
a few kilobytes that costs more than encoding them. Here a whole batch goes into one buffer, a document
for each file. Only the plainest files are taken. Any other is left to the general reader, which knows
what to do with a byte-order mark or an archive, and how to word an error.
"""
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp

from fasttok._core.common.buffer cimport (
    Array, Buffer, OwnedBuffer, append, as_array, new_array, reserve, take_array,
)
from fasttok._core.common.utf8 cimport valid_length
from fasttok._core.io.records cimport is_space, skip_spaces


cdef extern from * nogil:
    """
    #if defined(_WIN32)
    #define ft_read_unchanged(path, out, size, stamp) 0
    #else
    #include <fcntl.h>
    #include <sys/stat.h>
    #include <unistd.h>
    #if defined(__APPLE__)
    #define st_mtim st_mtimespec
    #endif
    static int ft_read_unchanged(const char *path, uint8_t *out, int64_t size, int64_t stamp) {
        struct stat status;
        int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (file < 0) return 0;
        int is_read = read(file, out, size + 1) == size && fstat(file, &status) == 0;
        close(file);
        return is_read && (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec == stamp;
    }
    #endif
    """
    # Whether the file was read and still has that size and time of change. `out` needs one byte more.
    bint ft_read_unchanged(const char* path, uint8_t* out, int64_t size, int64_t stamp) noexcept

cdef enum:
    HEAD_BYTES = 512  # a tar archive has a NUL within so many


cdef bint is_plain(const uint8_t* text, size_t n_bytes, bint may_be_json) noexcept nogil:
    """Tell text from what may be something else. Nearly every magic number has a control byte."""
    cdef size_t i, first = skip_spaces(text, 0, n_bytes)
    for i in range(min(n_bytes, <size_t>HEAD_BYTES)):
        if text[i] < 0x20 and not is_space(text[i]):
            return False
    if n_bytes >= 3 and (memcmp(text, b"BZh", 3) == 0 or memcmp(text, b"\xef\xbb\xbf", 3) == 0):
        return False
    if may_be_json and first < n_bytes and (text[first] == b"{" or text[first] == b"["):
        return False
    return valid_length(text, n_bytes) == n_bytes


def read_plain_files(list paths not None, sizes, stamps, bint may_be_json):
    """Return the text of the plain files, where each file's ends, and which are plain. Paths are bytes."""
    cdef Array size = as_array(sizes, "int64"), stamp = as_array(stamps, "int64")
    cdef Array ends = new_array(len(paths), "int64"), taken = new_array(len(paths), "bool")
    cdef OwnedBuffer output = OwnedBuffer(), names = OwnedBuffer()
    cdef Buffer* text = &output.buffer
    cdef const char* name
    cdef size_t i, n_bytes
    cdef bint is_taken
    cdef bytes path
    if not size.size == stamp.size == ends.size or size.array.min(initial=0) < 0:
        raise ValueError("expected a size and a stamp for each path")
    held = tuple(paths)
    for path in held:
        name = path
        append(&names.buffer, &name, sizeof(name))
    reserve(text, size.array.sum() + 1)
    with nogil:
        for i in range(ends.size):
            name, n_bytes = (<const char**>names.buffer.data)[i], (<int64_t*>size.data)[i]
            reserve(text, n_bytes)
            is_taken = ft_read_unchanged(name, text.data + text.size, n_bytes, (<int64_t*>stamp.data)[i])
            is_taken = is_taken and is_plain(text.data + text.size, n_bytes, may_be_json)
            text.size += n_bytes if is_taken else 0
            (<uint8_t*>taken.data)[i], (<int64_t*>ends.data)[i] = is_taken, text.size
    return take_array(text, "uint8"), ends.array, taken.array
