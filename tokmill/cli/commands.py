"""The `tokmill` command. Each subcommand is imported only when it is asked for."""

import atexit
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

import click

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.memory import share_freed_memory
from tokmill.cli.terminal import tell

# Name: its module, and its line in --help.
COMMANDS = {
    "run": ("run", "Take text through all five stages, to a model and shards."),
    "stage": ("run", "Compute one stage again, then whatever that changes."),
    "segment": ("line_by_line", "Cut lines into words."),
    "train-segmenter": ("train_segmenter", "Learn to cut Chinese from corrected lines."),
    "encode": ("line_by_line", "Turn lines into ids."),
    "decode": ("line_by_line", "Turn lines of ids into text."),
    "export": ("export", "Write a model for transformers, tiktoken, SentencePiece or BERT."),
    "embeddings": ("embeddings", "Fit a model's weights to an extended or shrunk tokenizer."),
    "compare": ("compare", "Score algorithms, sizes and existing tokenizers on unseen text."),
    "verify": ("upkeep", "Check a run's outputs, and name what is damaged."),
    "clean": ("upkeep", "Free the disk space of old runs."),
    "serve": ("serve", "Run on a schedule, and on request from the dashboard."),
    "dashboard": ("serve", "Start or stop the dashboard, and show how to log in."),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"tokmill.cli.{COMMANDS[cmd_name][0]}")
        return getattr(module, cmd_name.replace("-", "_"))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tokmill")
def cli() -> None:
    """Raw Chinese and English text to tokenizers and training shards."""


def invoke(arguments: list[str]) -> int:
    """Run a command and give its exit code. A failure is one message."""
    try:
        with cli.make_context("tokmill", arguments) as context:
            cli.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as exit_:
        return exit_.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        tell("Interrupted.")
        return 128 + signal.SIGINT
    except Exception as error:
        if os.environ.get("TOKMILL_DEBUG"):
            raise
        tell(f"Error: {_explained(error)}")
        return 1
    return 0


def _explained(error: Exception) -> str:
    if isinstance(error, TokmillError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    return f"{type(error).__name__}: {error} (TOKMILL_DEBUG=1 shows where)"


class _WithoutUnusedModules:
    """Libraries import these only in case they are wanted, and do without them if that fails."""

    # pyarrow takes 0.2 s over pandas to see whether a value is one of its columns. httpx loads its
    # own command line, and rich and pygments for that.
    _UNUSED = "pandas", "httpx._main"

    def find_spec(self, name: str, *_: object) -> None:
        if name in self._UNUSED:
            raise ModuleNotFoundError(f"tokmill's own processes do without {name}", name=name)


def own_process(work: Callable[[], int]) -> None:
    """Run as a process of tokmill's own, and exit with the code that the work gives."""
    share_freed_memory()
    sys.meta_path.insert(0, _WithoutUnusedModules())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Unused here, and they spin as they start.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Or it searches every package for some.
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    code = work()
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):
            stream.flush()
    # An ordinary exit would also wait for kernels still at work, and unload every module.
    atexit._run_exitfuncs()
    os._exit(code)
