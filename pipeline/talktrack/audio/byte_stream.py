"""The bytes of a file, a named pipe or stdin."""

import io
import os
import stat
import sys
from pathlib import Path
from weakref import WeakSet

from talktrack.audio.folders import STDIN
from talktrack.errors import InputError

_pipes: "WeakSet[ByteStream]" = WeakSet()


class ByteStream:
    """An open input that can look ahead, in a pipe too.

    It is unbuffered, since a thread that waits in a buffered read holds a lock that exit needs.
    """

    def __init__(self, path: Path) -> None:
        if path == STDIN and sys.stdin is None:
            raise InputError("stdin is closed: pipe audio into it, or give a file")
        self.name = "stdin" if path == STDIN else str(path)
        self.file = io.FileIO(sys.stdin.fileno() if path == STDIN else path, closefd=path != STDIN)
        status = os.fstat(self.file.fileno())
        self.size = status.st_size
        self.is_pipe = not stat.S_ISREG(status.st_mode)
        self._ahead = b""
        if self.is_pipe:
            _pipes.add(self)

    def read(self, size: int) -> bytes:
        """Fewer bytes only at the end."""
        parts, self._ahead = [self._ahead[:size]], self._ahead[size:]
        size -= len(parts[0])
        while size > 0 and (part := self.file.read(size)):
            parts.append(part)
            size -= len(part)
        return b"".join(filter(None, parts))

    def unread(self, data: bytes) -> None:
        """The next read begins with these bytes."""
        self._ahead = data + self._ahead

    def peek(self, size: int) -> bytes:
        self.unread(data := self.read(size))
        return data

    def tell(self) -> int:
        return self.file.tell() - len(self._ahead)

    def seek(self, offset: int) -> None:
        self._ahead = b""
        self.file.seek(offset)

    def close(self) -> None:
        self.file.close()


def end_pipes() -> bool:
    """Make the open pipes end here, as if their writers had left. False if there is none.

    A signal handler may call this: the read that the signal broke off is tried again, and ends.
    """
    pipes = [pipe.file for pipe in _pipes if not pipe.file.closed]
    with io.FileIO(os.devnull) as nothing:
        for pipe in pipes:
            os.dup2(nothing.fileno(), pipe.fileno())
    return bool(pipes)
