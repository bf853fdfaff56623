"""The commands. Ctrl-C ends one without a traceback, even while it is still being imported."""

import sys


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that falls in a destructor, and GitPython runs one after every command."""
    import signal

    if lost.exc_type is KeyboardInterrupt:
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.02)  # raised while we are still in here, it would be dropped too
    else:
        sys.__unraisablehook__(lost)


sys.excepthook = lambda kind, *rest: None if kind is KeyboardInterrupt else sys.__excepthook__(kind, *rest)
sys.unraisablehook = _interrupt_again
