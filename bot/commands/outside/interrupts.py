"""The signals that ask a command to stop, so that it can first withdraw its call or pass them on."""

import contextlib
import signal
import threading
from collections.abc import Callable, Generator


class Interrupted(BaseException):
    """Its text is the signal's name."""


class Interrupts:
    """The first signal raises `Interrupted`, unless `handler` has been set. Later ones let the tidying up finish."""

    def __init__(self) -> None:
        self.handler: Callable[[int], object] | None = None

    def ignore(self) -> None:
        self.handler = lambda _: None

    def receive(self, number: int, _frame: object) -> None:
        if self.handler is None:
            self.ignore()
            raise Interrupted(signal.Signals(number).name)
        self.handler(number)


@contextlib.contextmanager
def caught() -> Generator[Interrupts]:
    interrupts = Interrupts()
    with contextlib.ExitStack() as restore:
        # Python gives signals only to the main thread. One that is ignored, as under nohup, stays so.
        for number in signal.Signals if threading.current_thread() is threading.main_thread() else ():
            if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
                restore.callback(signal.signal, number, signal.signal(number, interrupts.receive))
        yield interrupts
