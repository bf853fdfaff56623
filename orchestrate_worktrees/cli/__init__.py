"""The commands. Ctrl-C ends one without a traceback, even while it is still being imported."""

import sys

sys.excepthook = lambda kind, *rest: None if kind is KeyboardInterrupt else sys.__excepthook__(kind, *rest)
