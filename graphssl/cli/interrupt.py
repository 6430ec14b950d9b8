"""Makes Ctrl-C end the process at once, also inside a long call to compiled code."""

import os
import signal
import socket
import sys
import threading
from contextlib import suppress


def exit_on_interrupt() -> None:
    listener, sender = socket.socketpair()
    sender.setblocking(False)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    signal.set_wakeup_fd(sender.detach())

    def wait() -> None:
        listener.recv(1)
        for path in list(getattr(sys.modules.get("graphssl.io.output"), "UNFINISHED", ())):
            with suppress(OSError):
                os.unlink(path)
        os.write(2, b"\ngraphssl: interrupted\n")
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
