"""A model that stays loaded. src/cli/serve.cc is the other side."""

from __future__ import annotations

import contextlib
import io
import json
import os
import socket
import subprocess
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from octavo import _frames
from octavo._errors import Error, InputError
from octavo._messages import in_python
from octavo._process import Call
from octavo._run import Run
from octavo.helpers import convert

if TYPE_CHECKING:
    import pandas
    from typing_extensions import Self, Unpack

    from octavo import _options


class Model:
    """A fine-tuned model, loaded once into a child process that then answers each call.

        with octavo.Model(run.model) as model:
            model.predict(["a text", "another"])

    `model` and the keywords are those of `octavo.predict`. Any thread may call it.
    """

    def __init__(self, model: Any, **options: Unpack[_options.Serve]) -> None:
        self._call = Call()
        self._calls, theirs = socket_pair()
        self._call.enter_context(self._calls)
        with theirs, contextlib.ExitStack() as unless_started:
            unless_started.enter_context(self._call)
            flags = {**options, "model": model.model if isinstance(model, Run) else model}
            child = self._call.start("serve", flags, calls=theirs.fileno())
            unless_started.pop_all()
        self._end = weakref.finalize(self, end, child, self._call, os.getpid())
        try:
            self._wait_until_loaded()
        except BaseException:
            self.close()
            raise

    def predict(self, data: Any) -> pandas.DataFrame:
        """A frame, as from `octavo.predict`, for a text, a list of texts or pairs, or a table."""
        from octavo import _predictions

        request = as_array(data)
        try:
            with self._send(request) as call, call.makefile("rb") as reply:
                answer = json.loads(reply.read())
        except (OSError, json.JSONDecodeError) as error:
            if not self._end.alive:
                raise Error("the model is closed\nload it again") from None
            if isinstance(error, ConnectionError | json.JSONDecodeError):
                why = self._call.last_words()
                raise Error(f"the model's process has ended{why}\nload it again") from None
            raise
        if "error" in answer:
            raise (InputError if answer["is_input"] else Error)(
                in_python(answer["error"], {"<data>": ("data", data)}, {})
            )
        return _predictions.as_frame(answer["rows"], data)

    def close(self) -> None:
        """Frees the devices. Python does so too, when it drops the model or ends."""
        self._end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wait_until_loaded(self) -> None:
        """It shows the progress, until a call without rows is answered."""
        with contextlib.suppress(ConnectionError), self._send(b"[]") as first:
            return self._call.follow(until=lambda: has_answer(first))
        return self._call.follow()  # It has failed already, and says why.

    @contextlib.contextmanager
    def _send(self, request: bytes) -> Iterator[socket.socket]:
        """The socket on which its answer comes."""
        ours, theirs = socket_pair()
        with ours:
            try:
                with theirs:
                    socket.send_fds(self._calls, [b"."], [theirs.fileno()])
                ours.sendall(request)
                ours.shutdown(socket.SHUT_WR)
                yield ours
            finally:
                ours.shutdown(socket.SHUT_RDWR)  # A fork may hold it open.


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """They wait for as long as it takes, whatever the process's default is."""
    pair = socket.socketpair()
    for one in pair:
        one.settimeout(None)
    return pair


def has_answer(call: socket.socket) -> bool:
    with contextlib.suppress(OSError):
        return bool(call.recv(1, socket.MSG_DONTWAIT))
    return False


def end(child: subprocess.Popen[bytes], call: Call, owner: int) -> None:
    if os.getpid() == owner:  # A fork only lets go of it.
        child.kill()
        child.wait()
    call.close()


def as_array(data: Any) -> bytes:
    """The rows, in JSON."""
    is_one_row = isinstance(data, Mapping) and not any(map(_frames.is_column, data.values()))
    if is_one_row or isinstance(data, str | bytes | os.PathLike):
        data = [data]
    lines = io.BytesIO()
    try:
        if isinstance(data, Mapping) and not all(map(_frames.is_column, data.values())):
            raise ValueError("only some of its values are lists\npass one row as [row]")
        if _frames.has_columns(data):
            _frames.write_frame(lines, data)
        else:
            convert.write_rows(lines, "rows", rows_in(data))
    except ValueError as error:
        raise InputError(f"<data> cannot be read: {error}") from None
    return b"[" + b",".join(lines.getvalue().splitlines()[1:]) + b"]"


def rows_in(data: Any) -> Iterator[Any]:
    """It refuses what would be predicted by its printed form."""
    if not isinstance(data, Iterable) or isinstance(data, set):
        raise ValueError(f"its type is {type(data).__name__}\ngive a text, a list or a table")
    for row in data.to_pylist() if hasattr(data, "to_pylist") else data:
        if isinstance(row, os.PathLike):
            raise ValueError(f"{row} is a path\npass it to octavo.predict, or pass its rows")
        if _frames.has_columns(row) and not isinstance(row, Mapping):
            raise ValueError("it is a list of tables\njoin them, or pass one at a time")
        yield row
