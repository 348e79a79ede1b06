"""The C library's allocator, tuned for arrays that come and go in a loop.

This changes the whole process, so only the `fer` command and our own workers may do it.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Let glibc reuse up to 512 MB of freed memory instead of returning it to the kernel.

    By default each batch's tensors are mapped afresh, and the page faults can take longer than a
    small network's arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the largest that it takes
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)
