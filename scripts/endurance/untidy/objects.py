"""Read a whole repository in one git call, and answer what its commits hold. The repositories here are tiny."""

import codecs
import re
import subprocess

_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:(\w{64})")


class Objects:
    def __init__(self, world, git_folder):
        self._world, self._objects, self._marks = world, {}, {}
        listing = world.ask(git_folder, "cat-file", "--batch", "--batch-all-objects", "--unordered", "--buffer")
        position = 0
        while position < len(listing):
            start = listing.index(b"\n", position) + 1
            id, kind, size = listing[position:start].decode().split()
            self._objects[id] = kind, listing[start : start + int(size)]
            position = start + int(size) + 1

    def _header(self, id, name):
        header = self._objects[id][1].partition(b"\n\n")[0].decode()
        return re.findall(f"^{name} (.*)", header, re.MULTILINE)

    def history(self, tips):
        """The commits that these reach. What the user has pruned is passed over."""
        found, queue = set(), list(tips)
        while queue:
            if (id := queue.pop()) not in found and self._objects.get(id, [None])[0] == "commit":
                found.add(id)
                queue += self._header(id, "parent")
        return found

    def committer(self, commit):
        return self._header(commit, "committer")[0].partition(" <")[0]

    def subject(self, commit):
        return self._objects[commit][1].partition(b"\n\n")[2].decode().partition("\n")[0]

    def marks(self, id):
        """Each token and secret in a blob, a tree or a commit's tree, with a path that holds it."""
        if id not in self._marks:
            kind, data = self._objects.get(id, (None, b""))
            found = {}
            if kind == "commit":
                found = self.marks(self._header(id, "tree")[0])
            elif kind == "tree":
                for name, entry in re.findall(rb"\d+ ([^\0]+)\0(.{%d})" % (len(id) // 2), data, re.DOTALL):
                    found |= {mark: f"/{name.decode()}{path}" for mark, path in self.marks(entry.hex()).items()}
            elif kind == "blob":
                found = dict.fromkeys(unfiltered_marks(self._world, data), "")
            self._marks[id] = found
        return self._marks[id]

    def reached(self, tips):
        """All that these objects and their ancestors hold."""
        return {mark for id in {*tips, *self.history(tips)} for mark in self.marks(id)}

    def everything(self):
        return self.reached(self._objects)


def unfiltered_marks(world, data):
    """The filter is known by its output, since a worker may have moved the file or removed the attributes."""
    if pointer := _POINTER.match(data):
        id = pointer[1].decode()
        content = world.common / "lfs/objects" / id[:2] / id[2:4] / id
        return unfiltered_marks(world, content.read_bytes()) if content.exists() else set()
    if data.startswith(b"\0GITCRYPT\0"):
        if data not in world.decrypted:
            command = [world.box.bin / "git-crypt", "smudge", "--key-file", world.common / "git-crypt/keys/default"]
            world.decrypted[data] = subprocess.run(command, input=data, capture_output=True, env=world.box.env).stdout
        return unfiltered_marks(world, world.decrypted[data])
    return world.marks_in(data) | world.marks_in(codecs.encode(data.decode("latin-1"), "rot13").encode("latin-1"))
