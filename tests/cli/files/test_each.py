"""`--each`: many files and whole folders."""

import inspect
import os
import random
import shutil
import sys
import threading
from pathlib import Path

import pytest

import sm9
from sm9.cli.files import each, folders
from tests.cli.support import finish, posix, start
from tests.envelope.support import Opened, file_key_in

SIGN, VERIFY = "sign --key alice.pem --each", "verify --public sign.pub --id alice --each"
ENCRYPT, DECRYPT = "encrypt --public enc.pub --id bob --each", "decrypt --key bob.pem --each"
FROM_ALICE = "--from alice --from-public sign.pub"
FILES = {
    "a.txt": b"first",
    "empty": b"",
    "large": random.Random(0).randbytes(200_000),
    "sub/.hidden": b"second",
    "sub/deep/报告 1": b"third",
}


def content(top):
    found = (path for path in Path(top).rglob("*") if path.is_file())
    return {path.relative_to(top).as_posix(): path.read_bytes() for path in found}


@pytest.fixture(autouse=True)
def tree(folder, monkeypatch):
    monkeypatch.setattr(each, "_BATCH_FILES", 3)
    for name, data in FILES.items():
        (path := folder / "d" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    (folder / "out").mkdir()


@pytest.mark.parametrize(
    ("sign", "verify"),
    [
        (SIGN, VERIFY),
        (f"{SIGN} --format pem", VERIFY),
        (f"{SIGN} --encoding hex", VERIFY),
        ("sm2 sign --key carol.pem --each", "sm2 verify --public carol.pub --each"),
    ],
)
def test_signing_a_folder_twice(run, sign, verify):
    for _ in range(2):
        run(f"{sign} --force d d/a.txt", 0, "Signed 5 files")
    assert set(content("d")) == {*FILES, *(f"{name}.sig" for name in FILES)}
    assert "on 5 files" in run(f"{verify} d").stdout
    for names in "d/a.txt", "d/a.txt.sig", "d/a.txt d/a.txt.sig":
        assert "on 1 file" in run(f"{verify} {names}").stdout
    run(verify.replace("--each", "--signature d/a.txt.sig d/a.txt"))


@pytest.mark.parametrize(
    ("encrypt", "decrypt"),
    [
        (ENCRYPT, DECRYPT),
        (f"{ENCRYPT} --id eve --sign alice.pem --armor", f"{DECRYPT} {FROM_ALICE}"),
        (f"{ENCRYPT} --format der", DECRYPT),
        ("sm2 encrypt --public carol.pub --each", "sm2 decrypt --key carol.pem --each"),
    ],
)
def test_a_folder_comes_back(run, encrypt, decrypt):
    for _ in range(2):
        run(f"{encrypt} --force d -o d/new/sealed", 0, "Encrypted 5 files")
    assert set(content("d/new/sealed")) == {f"{name}.sm9" for name in FILES}
    run(f"{decrypt} d/new/sealed -o out", 0, "Decrypted 5 files")
    assert content("out") == FILES
    assert run(decrypt.replace("--each", "d/new/sealed/a.txt.sm9")).stdout_bytes == b"first"


@pytest.mark.parametrize("hid", [1, 7])
def test_small_files_go_in_batches_and_share_no_key(run, monkeypatch, hid):
    run(f"extract --master sign.pem --id alice --hid {hid} --no-password -o signer.pem")
    os.remove("d/large")
    with monkeypatch.context() as patch:
        for owner, name in [
            (sm9, "encrypt_stream"),
            (sm9.envelope, "decrypt_one"),
            (sm9.SignMasterPublicKey, "verify"),
        ]:
            patch.setattr(owner, name, lambda *_, **__: pytest.fail("a single call"))
        run(f"{ENCRYPT} --sign signer.pem d -o out")
        run(f"{DECRYPT} {FROM_ALICE} --from-hid {hid} out")
        run("sign --key signer.pem --each d")
        run(f"{VERIFY} --hid {hid} d")
    envelopes = [data for name, data in content("out").items() if name.endswith(".sm9")]
    bob = sm9.load_key(Path("bob.pem").read_bytes())
    assert len({file_key_in(Opened(data, bob).wrapped, bob) for data in envelopes}) == 4


def test_verifying_names_each_failure_and_exits_by_the_worst(run):
    run(f"{SIGN} d --format pem")
    Path("d/a.txt").write_bytes(b"changed")
    Path("d/large").write_bytes(bytes(200_000))
    Path("d/added").write_bytes(b"")
    result = run(f"{VERIFY} d", 1, "3 of 6 files failed")
    assert result.stdout == "" and result.stderr.count("the file differs") == 2
    assert "added.sig' is missing" in result.stderr and "a.txt':" in result.stderr
    os.remove("d/empty")
    run(f"{VERIFY} d", 2, "empty': this file is missing")


def test_signatures_in_a_folder_of_their_own(run):
    Path("d/foreign.sig").write_bytes(b"no output of ours")
    run(f"{SIGN} d -o out", 0, "6 files")
    run(f"{VERIFY} d -o out")
    Path("d/foreign.sig").write_bytes(b"changed")
    run(f"{VERIFY} d -o out", 1, "1 of 6")
    os.remove("d/sub/.hidden")
    run(f"{VERIFY} d -o out/", 2, ".hidden.sig': the file of this signature is missing")
    run(f"{VERIFY} d/a.txt -o out")


@pytest.mark.parametrize(("command", "suffix"), [(SIGN, ".sig"), (ENCRYPT, ".sm9")])
def test_a_wildcard_may_name_the_output_folder(run, command, suffix):
    for _ in range(2):
        run(f"{command} --force d out -o out", 0, "5 files")
    assert set(content("out")) == {name + suffix for name in FILES}


def test_verifying_passes_over_no_file_in_silence(run):
    run(f"{SIGN} d -o out")
    assert "Passed over" not in run(f"{VERIFY} d out -o out").stderr
    Path("d/a.txt.sig").write_bytes(b"unsigned")
    run(f"{VERIFY} d -o out", 0, "a.txt.sig', which is named like a signature")


def test_a_suffix_in_another_case_hides_no_unsigned_file(run):
    run(f"{SIGN} d")
    if os.path.exists("d/a.txt.SIG"):
        pytest.skip("this file system ignores case")
    Path("d/a.txt.SIG").write_bytes(b"unsigned")
    run(f"{VERIFY} d", 1, "a.txt.SIG.sig' is missing")


@pytest.mark.parametrize("order", [1, -1])
def test_each_of_two_signatures_of_a_file_is_checked(run, order):
    run(f"{SIGN} d")
    if os.path.exists("d/a.txt.SIG"):
        pytest.skip("this file system ignores case")
    Path("d/a.txt.SIG").write_bytes(Path("d/empty.sig").read_bytes())
    run(f"{VERIFY} {' '.join(['d/a.txt.SIG', 'd/a.txt.sig'][::order])}", 1, "1 of 2 files failed")


def test_a_small_file_that_grows_after_it_was_found_is_read_whole(run, monkeypatch):
    def grow_first(files):
        Path("d/a.txt").write_bytes(b"first, and then more")
        return small_contents(files)

    small_contents = each._small_contents
    with monkeypatch.context() as patch:
        patch.setattr(each, "_small_contents", grow_first)
        run(f"{ENCRYPT} d/a.txt -o out")
    run(f"{DECRYPT} out")
    assert Path("out/a.txt").read_bytes() == b"first, and then more"


def test_an_option_that_does_not_fit_one_file_fails_only_that_file(run):
    run(f"{ENCRYPT} d/empty -o out")
    run(f"{ENCRYPT} --format der d/a.txt -o out")
    run(f"{DECRYPT} --length 5 out", 2, "empty.sm9': --length is not for an envelope")
    assert Path("out/a.txt").read_bytes() == b"first"


def test_an_existing_plaintext_under_the_output_folder_asks_for_another(run):
    run(f"{ENCRYPT} d/a.txt -o out")
    run(f"{DECRYPT} out -o d", 2, "write elsewhere with -o")


def test_decrypting_goes_on_past_bad_files(run):
    run(f"{ENCRYPT} d -o out")
    for name in "out/a.txt.sm9", "out/large.sm9":
        Path(name).write_bytes(Path(name).read_bytes()[:-1])
    before = content("out")
    run(f"{DECRYPT} out", 1, "2 of 5 files failed")
    good = {name: data for name, data in FILES.items() if name not in ("a.txt", "large")}
    assert content("out") == {**before, **good}
    run(f"{DECRYPT} out/a.txt.sm9 m", 2, "does not end in .sm9")
    run(f"{DECRYPT} absent.sm9 out/a.txt.sm9", 2, "2 of 2")


def test_a_batch_releases_only_what_the_sender_signed(run):
    run(f"{ENCRYPT} --sign alice.pem d -o out")
    run(f"{ENCRYPT} --force d/empty -o out")
    opened = Opened(Path("out/a.txt.sm9").read_bytes(), sm9.load_key(Path("bob.pem").read_bytes()))
    Path("out/a.txt.sm9").write_bytes(opened.holding(opened.payload.replace(b"first", b"false")))
    result = run(f"{DECRYPT} {FROM_ALICE} out", 1, "2 of 5")
    assert "not theirs" in result.stderr and "not signed" in result.stderr
    assert set(FILES) - set(content("out")) == {"a.txt", "empty"}


def test_no_plaintext_key_or_input_is_replaced(run):
    run(f"{ENCRYPT} d")
    Path("d/a.txt").write_bytes(b"newer")
    shutil.copy("eve.pem", "d/empty.sm9")
    shutil.copy("enc.pub", "d/large.sm9")
    before = content("d")
    run(f"{DECRYPT} d", 2, "5 of 5")
    run(f"{ENCRYPT} --force d/empty", 2, "a key")
    run("encrypt --public d/large.sm9 --id bob --each --force d/large", 2, "also an input")
    assert content("d") == before


@pytest.mark.parametrize(
    ("line", "output"),
    [
        (f"{SIGN} d/a.txt", "d/a.txt.sig"),
        (f"{ENCRYPT} d/a.txt", "d/a.txt.sm9"),
        (f"{DECRYPT} out/a.txt.sm9", "out/a.txt"),
        ("sm2 sign --key carol.pem --each d/a.txt", "d/a.txt.sig"),
        ("sm2 encrypt --public carol.pub --each d/a.txt", "d/a.txt.sm9"),
        ("sm2 decrypt --key carol.pem --each out/empty.sm9", "out/empty"),
    ],
)
def test_an_existing_output_is_replaced_only_with_force(run, either_draft, line, output):
    run(f"{ENCRYPT} d/a.txt -o out")
    run("sm2 encrypt --public carol.pub --each d/empty -o out")
    Path(output).write_bytes(b"earlier")
    os.chmod(output, 0o622)
    mode = os.stat(output).st_mode
    run(line, 2, "replace it with --force")
    assert Path(output).read_bytes() == b"earlier"
    run(f"{line} --force")
    assert Path(output).read_bytes() != b"earlier" and os.stat(output).st_mode == mode


@pytest.mark.parametrize("batch", [1, 3])
def test_a_disk_that_ignores_case_loses_no_file_in_silence(run, monkeypatch, batch):
    def folding(call):
        def fold(name):
            return name.lower() if isinstance(name, str) and name.endswith(".sm9") else name

        return lambda *names, **settings: call(*map(fold, names), **settings)

    monkeypatch.setattr(each, "_BATCH_FILES", batch)
    for name in "open", "stat", "lstat", "access", "link", "replace":
        monkeypatch.setattr(os, name, folding(getattr(os, name)))
    Path("A.txt").write_bytes(b"another")
    for _ in range(2):
        run(f"{ENCRYPT} --force d/a.txt A.txt -o out", 2, "1 of 2 files failed")
        assert run("decrypt --key bob.pem out/a.txt.sm9").stdout_bytes == b"first"


@pytest.mark.parametrize("bad", range(3))
@pytest.mark.parametrize("before", ["junk", "unsigned", "for another"])
def test_a_false_signature_fails_its_own_file_and_no_other(run, monkeypatch, before, bad):
    """A file without a signature to check comes first, and must not shift the verdicts."""
    monkeypatch.setattr(each, "_BATCH_FILES", 4)
    key = sm9.load_key(Path("bob.pem").read_bytes())
    for number in range(3):
        sealed = run(
            "encrypt --public enc.pub --id bob --sign alice.pem", input=b"true"
        ).stdout_bytes
        if number == bad:
            opened = Opened(sealed, key)
            sealed = opened.holding(opened.payload.replace(b"true", b"fake"))
        Path(f"out/file{number}.sm9").write_bytes(sealed)
    Path("out/a.sm9").write_bytes(b"junk")
    if before != "junk":
        recipient = "bob" if before == "unsigned" else "eve --sign alice.pem"
        run(f"encrypt --public enc.pub --id {recipient} m -o out/a.sm9")
    run(f"{DECRYPT} {FROM_ALICE} out -o d/plain", 1, "2 of 4")
    assert content("d/plain") == {f"file{number}": b"true" for number in range(3) if number != bad}


def test_the_hid_of_the_recipient_counts(run):
    run("extract --master enc.pem --id bob --hid 7 --no-password -o seven.pem")
    run(f"{ENCRYPT} --hid 7 d -o out")
    run(f"{DECRYPT} out -o d/usual", 1, "5 of 5")
    run("decrypt --key seven.pem --each out -o d/plain")
    assert content("d/plain") == FILES


def test_the_hid_of_the_signer_counts(run):
    run("extract --master sign.pem --id alice --hid 7 --no-password -o seven.pem")
    for key, right, wrong in ("seven.pem", 7, 1), ("alice.pem", 1, 7):
        run(f"encrypt --public enc.pub --id bob --sign {key} --each --force d -o out/sealed")
        run(f"{DECRYPT} {FROM_ALICE} --from-hid {wrong} out/sealed -o out/{key}", 1, "5 of 5")
        run(f"{DECRYPT} {FROM_ALICE} --from-hid {right} out/sealed -o out/{key}")
        assert content(f"out/{key}") == FILES
        run(f"sign --key {key} --each --force d -o out/signatures")
        run(f"{VERIFY} --hid {wrong} d -o out/signatures", 1, "5 of 5")
        run(f"{VERIFY} --hid {right} d -o out/signatures")


def test_two_files_never_share_an_output(run):
    Path("a.txt").write_bytes(b"another")
    for says in "already exists", "the output of another file":
        run(f"{ENCRYPT} --force d/a.txt a.txt -o out", 2, says)
    assert run("decrypt --key bob.pem out/a.txt.sm9").stdout_bytes == b"first"


@posix
@pytest.mark.parametrize("by_descriptor", [True, False])
def test_no_link_is_followed(run, monkeypatch, by_descriptor):
    monkeypatch.setattr(folders, "_OPENS_FOLDERS", by_descriptor)  # Windows goes by paths.
    Path("secret").mkdir()
    Path("secret/file").write_bytes(b"outside")
    os.symlink("../secret", "d/folder")
    os.symlink("../secret/file", "d/file")
    os.mkfifo("d/pipe")
    os.symlink("../secret", "out/sub")
    os.symlink("../secret/file", "out/a.txt.sm9")
    assert run(f"{ENCRYPT} --force d -o out", 2, "3 of 5").stderr.count("Passed over") == 3
    assert sorted(os.listdir("out")) == ["a.txt.sm9", "empty.sm9", "large.sm9", "sub"]
    assert content("secret") == {"file": b"outside"}
    run(f"{ENCRYPT} d/file", 0, "1 file")  # It was named.


@pytest.fixture
def after_the_search(monkeypatch):
    """Return a list for actions that run once the files are found, before any is read."""

    def batches(*arguments):
        while actions:
            actions.pop()()
        return real(*arguments)

    actions, real = [], each._batches
    monkeypatch.setattr(each, "_batches", batches)
    return actions


def swap(name, make):
    os.rename(name, "out/moved")
    make(name)


@posix
@pytest.mark.parametrize(
    ("name", "is_link"),
    [("a.txt", True), ("large", True), ("sub/deep", True), ("a.txt", False), ("large", False)],
)
@pytest.mark.parametrize("line", [ENCRYPT, VERIFY])
def test_a_link_or_a_pipe_that_appears_is_not_read(run, after_the_search, line, name, is_link):
    def link(path):
        os.symlink(os.path.abspath("out/moved"), path)

    run(f"{SIGN} d -o out/made")
    after_the_search.append(lambda: swap(f"d/{name}", link if is_link else os.mkfifo))
    run(f"{line} d -o out/made", 2, "1 of 5")


@posix
def test_a_pipe_that_appears_in_place_of_a_signature_is_not_read(run, after_the_search):
    run(f"{SIGN} d")
    after_the_search.append(lambda: swap("d/a.txt.sig", os.mkfifo))
    run(f"{VERIFY} d", 1, "a.txt.sig' is missing")


@posix
def test_no_plaintext_is_written_through_a_link_that_appears(run, monkeypatch, either_draft):
    def publish(draft):
        if os.path.isdir("out/plain/sub") and not os.path.islink("out/plain/sub"):
            swap("out/plain/sub", lambda path: os.symlink("../elsewhere", path))
        real(draft)

    Path("d/sub/z").write_bytes(bytes(200_000))
    os.mkdir("out/elsewhere")
    run(f"{ENCRYPT} d -o out/sealed")
    real = each.drafts.Draft.publish
    monkeypatch.setattr(each.drafts.Draft, "publish", publish)
    run(f"{DECRYPT} out/sealed -o out/plain", 2, "under a link")
    assert os.listdir("out/elsewhere") == []


@posix
def test_folders_deeper_than_the_stack_and_than_the_longest_path(run, monkeypatch):
    level, limit = "level".ljust(20, "."), sys.getrecursionlimit()

    def bottom(top, make):
        folder = os.open(top, os.O_RDONLY)
        for _ in range(250):
            if make:
                os.mkdir(level, dir_fd=folder)
            outer, folder = folder, os.open(level, os.O_RDONLY, dir_fd=folder)
            os.close(outer)
        descriptor = os.open("file", os.O_RDWR | os.O_CREAT, dir_fd=folder)
        os.close(folder)
        return os.fdopen(descriptor, "r+b")

    monkeypatch.setattr(os, "fsync", lambda _: None)  # Hundreds of them would take long.
    os.mkdir("out/deep")
    run(f"{ENCRYPT} d -o out/first")  # This loads the code, which takes a deep stack.
    try:
        sys.setrecursionlimit(len(inspect.stack(0)) + 200)
        with bottom("out/deep", make=True) as file:
            file.write(b"at the bottom")
        run(f"{ENCRYPT} out/deep", 0, "1 file")
        run(f"{DECRYPT} out/deep -o out/plain", 0, "1 file")
        with bottom("out/plain", make=False) as file:
            assert file.read() == b"at the bottom"
    finally:
        sys.setrecursionlimit(limit)


@posix
def test_few_descriptors_are_enough():
    import resource

    for number in range(200):
        Path(f"d/sub/{number}").touch()
    process = start(
        f"{ENCRYPT} d -o out --engine gmp",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert finish(process)[::2] == (0, "Encrypted 205 files.\n")


def test_no_thread_is_needed(run, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    Path("d/huge").write_bytes(bytes(3 << 20))
    monkeypatch.setattr(threading.Thread, "start", refuse)
    run(f"{ENCRYPT} --sign alice.pem d -o out")
    run(f"{DECRYPT} {FROM_ALICE} out -o d/plain")
    assert content("d/plain") == {**FILES, "huge": bytes(3 << 20)}


def test_an_interruption_leaves_no_draft(run, monkeypatch, either_draft):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    run(f"{ENCRYPT} d", 2, "interrupted")
    assert content("d") == FILES


@posix
def test_every_folder_that_got_a_new_name_is_synced(run, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    os.remove("d/sub/.hidden")
    run(f"{ENCRYPT} d -o out")
    assert synced == {path.stat().st_ino for path in [Path("out"), *Path("out").rglob("*")]}


def test_a_file_that_the_disk_did_not_take_is_not_published(run, monkeypatch):
    def refuse(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", refuse)
    run(f"{ENCRYPT} d", 2, "5 of 5")
    assert content("d") == FILES


def test_usage(run):
    run(SIGN, 2, "needs files or folders")
    run("sign --key alice.pem m -o s --force", 2, "--force needs --each")
    run(f"{SIGN} d -o m", 2, "names a folder")
    run("sign --key alice.pem d", 2, "add --each")
    run("sign --key alice.pem m m", 2, "add --each")
    run(f"{VERIFY} d --signature m", 2, "not for --each")
    run("verify --public sign.pub --id alice m", 2, "--signature")
    run(f"{VERIFY} out", 2, "no file")
    run(f"{DECRYPT} d", 2, "no file whose name ends in .sm9")
