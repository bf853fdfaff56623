"""The secrets that seeds and `setup` bring into a worktree."""

from typing import NamedTuple

# Each kind's file, and the form of its line.
SEEDED = {
    "ignored seed": ("config/master.key", "{}"),
    "ignored seed folder": ("secrets/prod/service.yml", "password: {}"),
    "seeded .env": (".env", "API_TOKEN=sk{}"),
    "untracked seed": ("deploy.key", "{}"),
    "line in a tracked seed": ("settings.ini", "SECRET_KEY=sk{}"),
}
SET_UP = {
    "line from setup": ("config/app.conf", "AUTH_TOKEN=sk{}"),
    "ignored file from setup": ("build/credentials", "ACCESS_KEY=ak{}"),
    "untracked file from setup": ("generated/client.cfg", "CLIENT_SECRET=cs{}"),
}
TRACKED = ("settings.ini", "config/app.conf")


class Secret(NamedTuple):
    kind: str
    path: str
    line: str
    value: str

    @property
    def seed_path(self):
        return "secrets" if self.path.startswith("secrets/") else self.path

    @property
    def script(self):
        if self.path in TRACKED:
            return f"beside {self.path} '_12 =' '{self.line}'"
        return f"put {self.path} '{self.line}'; chmod 600 {self.path}"


def draw(rng, may_seed):
    known = SEEDED | SET_UP if may_seed else SET_UP
    kinds = [kind for kind in known if rng.random() < 0.4] or [rng.choice(list(known))]
    values = {kind: f"{rng.getrandbits(128):032x}" for kind in kinds}
    return [Secret(kind, known[kind][0], known[kind][1].format(value), value) for kind, value in values.items()]
