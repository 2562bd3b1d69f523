"""Shared memory that the system frees with its last user, however that process ends."""

import errno
import mmap
import os
import sys
from multiprocessing import reduction
from typing import Any

_ADVICE = (
    "Give the machine more (for a container: docker run --shm-size), use fewer envs, "
    "or pass num_workers=1, which needs none."
)

if sys.platform == "win32":
    import uuid

    class SharedMemory:
        """A mapping of the paging file, which Windows commits at once."""

        def __init__(self, size: int, in_memory: bool) -> None:
            self._tag = f"framewarp-{uuid.uuid4()}"
            try:
                self.buffer = mmap.mmap(-1, size, tagname=self._tag)
            except OSError as error:
                raise _shortage(size, "the paging file", error) from None

        def send(self, connection: Any) -> None:
            connection.send(self._tag)

        def stop_sharing(self) -> None:
            """The tag lives as long as the mapping."""

    def receive(connection: Any, size: int) -> mmap.mmap:
        return mmap.mmap(-1, size, tagname=connection.recv())

else:
    import tempfile

    _NO_ROOM = errno.ENOSPC, errno.ENOMEM, errno.EFBIG, errno.EDQUOT

    class SharedMemory:
        """A mapping of a file that has no name; workers get its descriptor."""

        def __init__(self, size: int, in_memory: bool) -> None:
            folder = (
                "/dev/shm" if in_memory and os.path.isdir("/dev/shm") else tempfile.gettempdir()
            )
            try:
                with tempfile.TemporaryFile(dir=folder) as file:
                    # Claim every page now: touching one that the system lacks is a bus error.
                    if sys.platform == "linux":
                        os.posix_fallocate(file.fileno(), 0, size)
                    else:
                        file.write(bytes(size))
                        file.flush()
                    self.buffer = mmap.mmap(file.fileno(), size)
                    self._descriptor = os.dup(file.fileno())
            except OSError as error:
                if error.errno not in _NO_ROOM:
                    raise
                raise _shortage(size, folder, error) from None

        def send(self, connection: Any) -> None:
            reduction.send_handle(connection, self._descriptor, None)
            _keep_blocking(connection)

        def stop_sharing(self) -> None:
            os.close(self._descriptor)

    def receive(connection: Any, size: int) -> mmap.mmap:
        try:
            descriptor = reduction.recv_handle(connection)
        except RuntimeError as error:  # The system drops a descriptor for which there is no room.
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE)) from error
        _keep_blocking(connection)
        try:
            return mmap.mmap(descriptor, size)
        finally:
            os.close(descriptor)

    def _keep_blocking(connection: Any) -> None:
        # Passing a descriptor applies `socket.setdefaulttimeout` to the pipe.
        os.set_blocking(connection.fileno(), True)


def _shortage(size: int, place: str, error: OSError) -> OSError:
    return OSError(
        error.errno,
        f"These envs need {size / 2**20:.1f} MiB of shared memory, which {place} cannot give "
        f"({error.strerror}). {_ADVICE}",
    )
