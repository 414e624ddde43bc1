"""Follow a page of the docs as a reader would."""

import re
import shlex
from pathlib import Path

from tests.support import ROOT, TORCHRUN, command, python


def blocks(page, start="", end=None):
    """Each fenced block's language and code, from one heading up to another."""
    text = page.read_text(encoding="utf-8")
    text = text[text.index(start) : text.index(end) if end else None]
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)


def commands(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines())
    return list(filter(None, lines))


def follow(name, monkeypatch, swaps=None, **headings):
    """Run the page in the working folder, and return what each Python process printed.

    A block that starts with a file's name is saved. `swaps` stand in for what needs a download.
    """
    scope, printed = {"__name__": "__main__"}, []
    if not Path("tools").exists():
        Path("tools").symlink_to(ROOT / "tools")
    for number, (language, code) in enumerate(blocks(ROOT / "docs" / name, **headings)):
        for old, new in (swaps or {}).items():
            code = code.replace(old, new)
        if file := re.match(r"# (\S+\.(?:py|yaml))\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            _execute(code, Path(f"block{number}.py").absolute(), scope, monkeypatch)
        elif language in ("sh", "bash"):
            printed += filter(
                None, (_run(*words, monkeypatch=monkeypatch) for words in commands(code))
            )
    return printed


def _execute(code, path, scope, monkeypatch):
    path.write_text(code, encoding="utf-8")  # TorchScript reads a class's source from its module
    monkeypatch.setattr("__main__.__file__", str(path), raising=False)
    exec(compile(code, path, "exec"), scope)


def _run(program, *words, monkeypatch):
    if program == "export":
        monkeypatch.setenv(*words[0].split("="))
    elif program == "stable-nms":
        command(*words)
    else:
        return python(*{"python": [], "torchrun": TORCHRUN}[program], *words)
