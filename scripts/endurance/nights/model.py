"""A model that works in two halves for each thing that it is asked, and remembers who asked what.

It decides from the conversation and the worktree alone, so it carries on after any kill, and never does what was
lost on the way to it.
"""

import json
import re
import threading
import time
from collections import defaultdict

from scripted import Answer, Error, Limit, Model, Write
from support import alive

_DONE = "## Summary\n\nAll done."
QUESTION = "Should the old flag stay?"


def ask_for(feature):
    return f"Add feature {feature}."


def halves(*features):
    return [f"{feature}-{half}.txt" for feature in features for half in ("first", "second")]


class TwoHalves(Model):
    def __init__(self, worktree_of, cli_of):
        super().__init__()
        self._worktree_of, self._cli_of = worktree_of, cli_of
        self._changed = threading.Condition()
        self._paused = {}  # by agent, the file that it is kept from writing
        self._limit_lasts = 0
        self.resets_at = None  # set by the limit's first refusal
        self.blocked = set()  # the agents whose turn ends with a question
        self.heard = set()  # features
        self.halfway = {}  # by agent, the process that was last kept waiting between the halves
        self.refused = defaultdict(set)  # by agent, the processes that met the latest limit
        self.conversations = defaultdict(set)

    def pause(self, name, feature):
        with self._changed:
            self._paused[name] = halves(feature)[1]
            self.halfway.pop(name, None)
            self._changed.notify_all()

    def go_on(self, *names):
        with self._changed:
            for name in names:
                self._paused.pop(name, None)
            self._changed.notify_all()

    def limit(self, seconds):
        """Refuse every request for this long from the first, those that wait now included."""
        with self._changed:
            self._limit_lasts, self.resets_at = seconds, None
            self.refused.clear()
            self.halfway.clear()
            self._changed.notify_all()

    def lift_limit(self):
        self._limit_lasts = 0

    def is_limited(self):
        return bool(self._limit_lasts) and (self.resets_at is None or time.time() < self.resets_at)

    def close(self):
        self.go_on(*self._paused)
        super().close()

    def next_step(self, request):
        said = json.dumps(request.body["messages"])
        if not (brief := re.search(r"# Worker Task: ([a-z])", said)):
            return Error(400)
        name = brief[1]
        # The CLI also shows it the git log, which has the tasks of others.
        features = sorted(set(re.findall(rf"Add feature ({name}-\d+)\.", said)))
        cli, tree = self._cli_of(name), self._worktree_of(name)
        missing = [file for file in halves(*features) if not (tree / file).exists()]
        with self._changed:
            self.heard.update(features)
            self.conversations[name].add(json.loads(request.body["metadata"]["user_id"])["session_id"])
            while missing == [self._paused.get(name)] and not self.is_limited():
                self.halfway[name] = cli
                self._changed.wait()
            if self.is_limited():
                self.resets_at = self.resets_at or int(time.time()) + self._limit_lasts
                if alive(cli):  # a request may wait here for longer than its CLI lives
                    self.refused[name].add(cli)
                return Limit(self.resets_at)
        if missing:
            return Write(tree / missing[0])
        if name in self.blocked:
            return Answer(f"{_DONE}\n\n## Open Questions\n\n- {QUESTION}\n\n## Verdict\n\nBLOCKED")
        return Answer(_DONE)
