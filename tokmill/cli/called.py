"""The process of one `tokmill.run` call: settings come on stdin, and the outcome goes to stdout."""

import os
import pickle
import signal
import sys
import traceback
from threading import Thread

from tokenizer_core.errors import TokmillError
from tokmill.cli.commands import own_process
from tokmill.cli.run import run_in_terminal


def _end_with_the_caller() -> None:
    os.read(sys.stdin.fileno(), 1)  # The caller sends no more, and holds the pipe while it lives.
    os.kill(os.getpid(), signal.SIGINT)


def _answer() -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # The caller may ignore it.
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as pipe:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # No stray print may spoil the answer.
        outcome: object
        try:
            settings = pickle.load(sys.stdin.buffer)
            Thread(target=_end_with_the_caller, daemon=True).start()
            outcome = run_in_terminal(settings)
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except (TokmillError, OSError) as error:
            outcome = error
        except Exception:  # Not every exception survives pickling.
            outcome = RuntimeError(f"the run failed:\n{traceback.format_exc()}")
        pickle.dump(outcome, pipe)
    return 0


if __name__ == "__main__":
    own_process(_answer)
