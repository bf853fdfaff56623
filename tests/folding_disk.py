"""A FUSE mount that ignores case and preserves it, as a Mac's disk does: `python folding_disk.py FOLDER MOUNT`."""

import os
import sys

from mfusepy import FUSE, Operations

_STATUS = ("st_gid", "st_ino", "st_mode", "st_nlink", "st_size", "st_uid")


class FoldingDisk(Operations):
    use_ns = True

    def __init__(self, folder):
        self._folder = folder

    def _real(self, path):
        found = self._folder
        for name in filter(None, path.split("/")):
            if not os.path.lexists(f"{found}/{name}") and os.path.isdir(found):
                name = next((each for each in os.listdir(found) if each.casefold() == name.casefold()), name)
            found = f"{found}/{name}"
        return found

    def getattr(self, path, fh=None):
        status = os.lstat(self._real(path)) if path else os.fstat(fh)
        times = {f"st_{kind}time": getattr(status, f"st_{kind}time_ns") for kind in "acm"}
        return {key: getattr(status, key) for key in _STATUS} | times

    def readdir(self, path, fh):
        return [(name, self.getattr(f"{path}/{name}"), 0) for name in (".", "..", *os.listdir(self._real(path)))]

    def rename(self, old, new):
        folder, _, name = new.rpartition("/")
        os.rename(self._real(old), existing := self._real(new))
        os.rename(existing, f"{self._real(folder)}/{name}")

    def access(self, path, mode):
        return 0 if os.access(self._real(path), mode) else -13

    def chmod(self, path, mode):
        os.chmod(self._real(path), mode)

    def chown(self, path, uid, gid):
        os.lchown(self._real(path), uid, gid)

    def create(self, path, mode, fi=None):
        return os.open(self._real(path), os.O_RDWR | os.O_CREAT, mode)

    def open(self, path, flags):
        return os.open(self._real(path), flags)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)

    def truncate(self, path, length, fh=None):
        os.truncate(self._real(path), length)

    def link(self, target, source):
        os.link(self._real(source), self._real(target))

    def symlink(self, target, source):
        os.symlink(source, self._real(target))

    def readlink(self, path):
        return os.readlink(self._real(path))

    def mkdir(self, path, mode):
        os.mkdir(self._real(path), mode)

    def rmdir(self, path):
        os.rmdir(self._real(path))

    def unlink(self, path):
        os.unlink(self._real(path))

    def utimens(self, path, times=None):
        os.utime(self._real(path), follow_symlinks=False, **({"ns": times} if times else {}))


if __name__ == "__main__":
    # The kernel must not remember one spelling of a file that has changed under another.
    uncached = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
    FUSE(
        FoldingDisk(sys.argv[1]),
        sys.argv[2],
        foreground=True,
        nothreads=True,
        use_ino=True,
        hard_remove=True,
        **uncached,
    )
