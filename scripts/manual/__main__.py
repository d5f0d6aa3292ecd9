"""Build the manual as a site in build/site, without a network. Any warning fails the build."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from sphinx.cmd.build import build_main

from scripts.manual import reference

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SITE = ROOT / "build" / "site"

SAMPLE = """# A sample report

`capreg demo` simulated a study and analysed it while this site was built.
<a href="sample/report.html">Open its report</a>. The command also printed this summary.

```text
{}```
"""


def run(code: str, *arguments: str, folder: Path) -> str:
    """What some Python prints."""
    command = [sys.executable, "-X", "utf8", "-c", code, *arguments]
    return subprocess.check_output(command, cwd=folder, encoding="utf-8")


def contents(generated: dict[str, list[str]]) -> str:
    """The index, with a sidebar that follows its sections and adds the generated pages to them."""
    index = (ROOT / "docs" / "README.md").read_text("utf-8")
    for section in index.split("\n## ")[1:]:
        title = section.partition("\n")[0]
        pages = re.findall(r"^- \[.*?\]\((.*?)\.md\)", section, re.MULTILINE)
        lines = ["```{toctree}", ":hidden:", f":caption: {title}", *pages]
        index += "\n".join(["", *lines, *generated.get(title, []), "```", ""])
    return index


def gather(source: Path, scratch: Path) -> None:
    """Put the written pages and the generated ones in one folder."""
    shutil.copytree(ROOT / "docs", source, ignore=shutil.ignore_patterns("README.md"))
    pages = {f"reference-{name}.rst": text for name, text in reference.pages().items()}
    arguments = "capreg.cli.app", "utils", "docs", "--name", "capreg", "--title", "The command line"
    commands = run("from typer.cli import main; main()", *arguments, folder=scratch)
    pages["reference-commands.md"] = re.sub(r" <[\w\[\]]+>`", "`", commands)  # Python's types
    generated = {"Getting started": ["sample"], "Reference": [Path(x).stem for x in pages]}
    pages["index.md"] = contents(generated)
    summary = run("from capreg.cli.app import main; main()", "demo", folder=scratch)
    pages["sample.md"] = SAMPLE.format(summary)
    for name in ("CHANGELOG.md", "CONTRIBUTING.md"):
        pages[name] = (ROOT / name).read_text("utf-8").replace("docs/README.md)", "docs/index.md)")
    for name, text in pages.items():
        (source / name).write_text(text, "utf-8")
    for page in source.glob("*.md"):  # links no longer enter or leave docs/
        page.write_text(re.sub(r"\]\((docs|\.\.)/", "](", page.read_text("utf-8")), "utf-8")


shutil.rmtree(SITE, ignore_errors=True)
with TemporaryDirectory() as name:
    scratch = Path(name)
    gather(scratch / "source", scratch)
    folders = ["-c", HERE, "-d", scratch / "trees", scratch / "source", SITE]
    if status := build_main(["-q", "-W", "--keep-going", *map(str, folders)]):
        sys.exit(status)
    (SITE / "sample").mkdir()
    shutil.copy(scratch / "capreg-demo" / "report.html", SITE / "sample")
print(f"Open {SITE / 'index.html'}")
