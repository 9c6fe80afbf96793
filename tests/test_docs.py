"""The code in the README and the docs runs as written, and their links lead somewhere."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import sm9
from sm9 import choices
from sm9.formats.messages.sm9_messages import MODES
from sm9.protocols.sm9.encryption import MACS
from tests.cli.support import posix, run_page, sections
from tests.support import ROOT, blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The recipes and the Chinese guide have tests of their own.
EXAMPLES = [p for p in PAGES if blocks(p, "python") and p.stem not in ("recipes", "guide-zh")]


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_python_examples(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    result = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def mypy(folder, files):
    for package in "mypy", "jwt", "sqlalchemy":
        pytest.importorskip(package)
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", *files]
    environment = {**os.environ, "MYPYPATH": str(ROOT / "src")}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_examples_pass_strict_mypy_and_a_misspelt_option_does_not(tmp_path):
    files = {
        f"page_{page.stem.replace('-', '_')}.py": "\n".join(blocks(page, "python"))
        for page in PAGES
    }
    misspelt = [
        "public.encrypt('a', b'', mode='cbc')",
        "public.encrypt('a', b'', format='pem')",
        "public.encrypt('a', b'', mac='hmac')",
        "public.to_pem(dialect='GmSSL')",
        "sm9.use_engine('fast')",
    ]
    start = ["import sm9", "public = sm9.EncryptMasterKey.generate().public_key()"]
    output = mypy(tmp_path, {**files, "misspelt.py": "\n".join(start + misspelt)}).stdout
    faults = set(re.findall(r"^(\S+):(\d+): error", output, re.M))
    assert faults == {("misspelt.py", str(line)) for line in range(3, 8)}, output


def test_the_types_of_options_name_what_the_tables_hold():
    assert get_args(choices.Sm9Mode) == tuple(MODES)
    assert get_args(choices.Mac) == tuple(MACS)


# The Chinese guide's reader installs the package, and waits for the server to name its address.
ZH_CHANGES = [
    (blocks(ROOT / "docs/guide-zh.md", "sh")[0], ""),
    ("sm9 serve", ": > serve.log; sm9 serve --port 0"),
    (
        "serve.log &\n",
        "serve.log &\nuntil grep -q 'Listening on' serve.log; do kill -0 $!; sleep 0.05; done\n",
    ),
    ("URL=http://127.0.0.1:8099", "URL=$(sed -n 's/^Listening on //p' serve.log)"),
]
# After the guide's program: workers at neighbouring steps of a rotation read each other's values.
ZH_CHECKS = """
rings = [ring, step_1, step_2, step_4]
for before, after in zip(rings, rings[1:]):
    assert after.unseal("a", before.seal("a", b"x")) == before.unseal("a", after.seal("a", b"x"))
assert isinstance(sm9.batch.unseal(ring, [("租户甲", stored, place)])[0], sm9.DecryptionError)
assert Path("app-1.pem").stat().st_mode & 0o777 == 0o600
"""


@posix
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_chinese_guide_from_start_to_end(tmp_path, monkeypatch):
    pytest.importorskip("httptools")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sm9.engines, "_chosen", "gmp")
    program = "\n".join(blocks(ROOT / "docs/guide-zh.md", "python")) + ZH_CHECKS
    Path("page.py").write_text(program, "utf-8")
    script = sections("guide-zh.md", ZH_CHANGES) + "python3 page.py\n"
    printed = run_page(tmp_path, script, in_process=True)

    for copy in "copy.txt", "mail.txt":
        assert Path(copy).read_text("utf-8") == "季度报告\n"
    (issued,) = map(json.loads, Path("keys.jsonl").read_bytes().splitlines())
    assert issued["identity"].startswith("dev-1|")
    signed, renewed, denied = map(json.loads, re.findall("^{.*", printed["HTTP 服务"], re.M))
    verifier = sm9.SignMasterPublicKey.load(Path("sign.pub").read_bytes())
    verifier.verify("billing@example.com", b"hello", base64.b64decode(signed["signature"]))
    device, centre = Path("dev-1.pem").read_bytes(), Path("centre.pub").read_bytes()
    key = sm9.EncryptKey.load(renewed["wrapped"], unwrap=device, master_public=centre)
    assert key.identity.startswith(b"dev-1|")
    assert denied["error"]["status"] == 403


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_architecture_names_only_files_that_exist_and_what_they_define():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    walks = text[text.index("## One decryption") : text.index("## Adding an operation")]
    placed = re.findall(r"`([\w.]+)`\s+\(`([\w/]+\.py)`\)", walks)
    assert len(placed) > 25
    for names, path in placed:
        source = (ROOT / "src/sm9" / path).read_text("utf-8")
        for name in names.split("."):
            assert re.search(rf"(def|class) {name}\b|^{name} = ", source, re.M), (name, path)
    package = "".join(path.read_text("utf-8") for path in (ROOT / "src/sm9").rglob("*.py"))
    words = set(re.findall(r"\w+", package))
    for names in re.findall(r"`([\w.]+)`", walks):
        assert set(names.split(".")) <= words, names
    for path in re.findall(r"`([\w/]+\.py)`", text):
        assert [*ROOT.glob(path), *(ROOT / "src/sm9").rglob(path)], path
