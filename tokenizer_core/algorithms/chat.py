"""Chat templates: the one that is built in, and reading a user's."""

import re

lazy from jinja2 import Environment, TemplateSyntaxError, meta

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import read_text
from tokenizer_core.files.home import with_home
from tokenizer_core.settings.algorithms import CHATML, CHATML_TOKENS

_START, _END = CHATML_TOKENS
_CHATML_TEMPLATE = (
    "{% for message in messages %}"
    f"{{{{ '{_START}' + message['role'] + '\\n' + message['content'] + '{_END}\\n' }}}}"
    "{% endfor %}"
    f"{{% if add_generation_prompt %}}{{{{ '{_START}assistant\\n' }}}}{{% endif %}}"
)
_GENERATION_TAG = re.compile(r"\{%[-+]?\s*(end)?generation\s*[-+]?%\}")  # transformers adds it.
_MARKER = re.compile(r"<[|｜][^\s<>|｜'\"]+[|｜]>")


def read_template(name: str) -> str:
    """`name` is chatml, or a Jinja file. The template is parsed here, and never run."""
    if name == CHATML:
        return _CHATML_TEMPLATE
    path = with_home(name)
    if not path.is_file():
        raise TokmillError(f"--chat-template {name}: no such file. Give {CHATML} or a Jinja file.")
    template = read_text(path)
    jinja = Environment(extensions=["jinja2.ext.loopcontrols"])
    try:
        tree = jinja.parse(_GENERATION_TAG.sub("", template))
    except TemplateSyntaxError as error:
        raise TokmillError(f"{name}:{error.lineno}: not a Jinja template: {error}") from None
    if name.endswith(".json") or "messages" not in meta.find_undeclared_variables(tree):
        raise TokmillError(
            f"{name}: not a chat template. Give a file of Jinja alone, which reads `messages`."
        )
    return template


def markers_in(template: str) -> list[str]:
    """The strings that look like special tokens, such as <|user|>."""
    return list(dict.fromkeys(_MARKER.findall(template)))
