"""Runs the program. All that it says goes into unnamed files, so it never waits for a reader."""

import codecs
import contextlib
import enum
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from octavo._answers import Answers
from octavo._arguments import Arguments
from octavo._display import choose_display
from octavo._errors import Error, InputError
from octavo._messages import in_python

Event = dict[str, Any]
Callback = Callable[[Event], object]

WRONG_INPUT, STOPPED = 2, 75
POLL_SECONDS = 0.05
# The program's last words: a line that begins so, and those that are indented below it.
ERROR = re.compile(r"(?:^|(?<=\n)|(?<=\x1b\[K))error: ([^\n]*(?:\n  [^\n]*)*)\n?\Z")


class Request(enum.Enum):
    STOP = "stop"


STOP = Request.STOP
"""What `on_event` returns to stop the run with a checkpoint."""


def program() -> str:
    path = os.environ.get("OCTAVO_PROGRAM") or str(Path(__file__).with_name("octavo"))
    if not os.access(path, os.X_OK):
        raise Error(f"the program is not at {path}\ninstall Octavo with pip, or set OCTAVO_PROGRAM")
    return path


def environment() -> dict[str, str]:
    return {"OCTAVO_PYTHON": sys.executable, **os.environ}


def colab_token() -> dict[str, str]:
    """Only the kernel can read Colab's secrets. The library tries them after all else."""
    if "google.colab" not in sys.modules:
        return {}
    try:
        from huggingface_hub import get_token
    except ImportError:
        return {}
    return {"HF_TOKEN": token} if (token := get_token()) else {}


class Tail:
    """A file that the program appends to, read as it grows."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def read(self) -> str:
        data = os.pread(
            self.file.fileno(), os.fstat(self.file.fileno()).st_size - self._offset, self._offset
        )
        self._offset += len(data)
        return self._decoder.decode(data)


@dataclass
class Outcome:
    output: str
    folder: Path | None  # That of --out, once a run has started.

    def json(self) -> dict[str, Any]:
        return dict(json.loads(self.output))


class Call(contextlib.ExitStack):
    """One command, from its keywords to its outcome."""

    def __init__(self, on_event: Callback | None = None, answers: Answers | None = None) -> None:
        super().__init__()
        self._answers = answers
        self._sockets: list[socket.socket] = []  # Ours, while questions are answered.
        self._question = bytearray()
        self._on_event = on_event
        self.arguments = Arguments(self._file)
        self._unread: deque[Event] = deque()
        self._torn_event = self._held = self._last_said = ""
        self._folder: Path | None = None
        self._is_stopping = False
        self.module_folder: Path | None = None  # It is temporary, so no message names it.

    def _file(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile())

    def run(self, command: str, options: Mapping[str, Any], *more: str) -> Outcome:
        self.start(command, options, *more)
        self.follow()
        return Outcome(self._output.read(), self._folder)

    def start(
        self, command: str, options: Mapping[str, Any], *more: str, calls: int | None = None
    ) -> "subprocess.Popen[bytes]":
        """With a socket of `calls` as its input, it lives as long as that, and not this thread."""
        self._options = options
        display = self._display = choose_display(options.get("progress"))
        self._output, self._errors, self._events = (Tail(self._file()) for _ in range(3))
        has_events = command not in ("devices", "report")
        if has_events:
            if "events" in options:
                raise InputError("the package reads the events itself\npass on_event instead")
            events = f"/proc/self/fd/{self._events.file.fileno()}"
            options = {
                **options,
                "progress": options.get("progress") or display.style,
                "events": events,
            }
        words = [program(), command, *self.arguments.flags(options), *more]
        handed = {
            "OCTAVO_FRAMES": json.dumps(self.arguments.frames),
            "COLUMNS": str(shutil.get_terminal_size().columns),
        }
        if calls is None:
            handed["OCTAVO_PARENT"] = str(os.getpid())
        if has_events:
            handed |= colab_token()
        descriptors = [self._events.file.fileno(), *self.arguments.frames.values()]
        if offer := self._answers and self._answers.offer():
            ours, theirs = map(self.enter_context, socket.socketpair())
            self._sockets = [ours]
            descriptors.append(theirs.fileno())
            handed["OCTAVO_CALLER"] = json.dumps(offer | {"socket": theirs.fileno()})
        # In a session of its own, it hears of an interrupt only from here, and so only once.
        self._child = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL if calls is None else calls,
            stdout=self._output.file,
            stderr=self._errors.file,
            pass_fds=descriptors,
            env=environment() | handed,
            start_new_session=True,
        )
        return self._child

    def follow(self, until: Callable[[], bool] = lambda: False) -> None:
        """Shows what the program says until it ends, and raises its error."""
        try:
            self._follow(until)
        except BaseException as cause:
            self._wind_down(cause)
            raise
        finally:
            self._display.close()
        if self._child.returncode is not None:
            self._check(self._child.returncode)

    def _follow(self, is_enough: Callable[[], bool] = lambda: False) -> None:
        while True:
            has_ended = self._child.poll() is not None or is_enough()
            *lines, self._torn_event = (self._torn_event + self._events.read()).split("\n")
            for event in map(json.loads, lines):
                self._display.hear(event)
                self._unread.append(event)
            self._relay()
            # In turns, so that a slow callback does not freeze the display.
            until = time.monotonic() + POLL_SECONDS
            while self._unread and time.monotonic() < until:
                self._deliver(self._unread.popleft())
            if not self._unread:
                if has_ended:
                    return
                self._answer()

    def last_words(self) -> str:
        """Of a program that nobody has followed to its end: a clause that says why it ended."""
        error = ERROR.search(Tail(self._errors.file).read())
        return f": {error[1].splitlines()[0]}" if error else ", perhaps for lack of memory"

    def _answer(self) -> None:
        """Waits a little for a question."""
        for ready in select.select(self._sockets, [], [], POLL_SECONDS)[0]:
            self._question += ready.recv(1 << 24)
            if self._answers and self._question.endswith(b"\n"):
                question, self._question = json.loads(self._question), bytearray()
                ready.sendall(json.dumps(self._answers(question)).encode() + b"\n")

    def _deliver(self, event: Event) -> None:
        if event["event"] == "start":
            self._folder = Path(event["log"]).parents[len(Path(event.get("run", "")).parts)]
        if self._on_event is not None and self._on_event(event) is STOP and not self._is_stopping:
            self._is_stopping = True
            self._child.terminate()

    def _relay(self) -> None:
        """An error is held back, since it becomes the exception."""
        text = self._held + self._errors.read()
        error = ERROR.search(text)
        start = error.start() if error else len(text)
        self._held = text[start:]
        if start > 0:
            self._last_said = (self._last_said + text[:start])[-1000:]
            self._display.write(in_python(text[:start], self.arguments.tables, self._options))

    def _wind_down(self, cause: BaseException) -> None:
        """Waits for the checkpoint, unless it is interrupted too."""
        self._on_event, self._sockets = None, []
        try:
            self._child.send_signal(
                signal.SIGINT if isinstance(cause, KeyboardInterrupt) else signal.SIGTERM
            )
            with contextlib.suppress(Exception):  # The display may be what has failed.
                self._follow()
                self._display.write(self._held)
            self._child.wait()
        finally:
            self._child.kill()
            self._child.wait()

    def _check(self, status: int) -> None:
        if status in (0, STOPPED):
            return
        if error := ERROR.search(self._held):
            message = error[1].replace("\n  ", "\n")
            if self.module_folder:
                message = message.replace(str(self.module_folder), "<model>")
            message = in_python(message, self.arguments.tables, self._options)
            raise (InputError if status == WRONG_INPUT else Error)(message)
        if status == -signal.SIGKILL:
            raise Error(
                "the program was killed, perhaps for lack of memory\n"
                "the same call resumes a run from its last checkpoint"
            )
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        raise Error(f"the program has ended {how}, after saying\n{self._last_said}")
