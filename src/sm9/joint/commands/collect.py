"""`sm9 joint collect`: a relay's part in issuing keys. Only this command needs sqlite3."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterator

from sm9.arguments import show_identity
from sm9.cli.toolkit import Failure, Output, command, keys, note, options, show_path
from sm9.errors import Error
from sm9.joint import AnswerLine, Group, record_of
from sm9.joint.commands.issuing import Warnings, answer_files, lines_of

_LINES_AT_ONCE = 2_000


def _signed(group: Group, path: str) -> Iterator[tuple[bytes, int, bytes, str, bytes]]:
    """Yield the identity, hid, recipient, member and answer, for each valid answer in a list."""
    lines = lines_of(path, warn := Warnings(f"{show_path(path)}, "))
    while chunk := list(itertools.islice(lines, _LINES_AT_ONCE)):
        for hid in dict.fromkeys(line.hid for line in chunk):
            items = [(line.identity, line.answers, line.to) for line in chunk if line.hid == hid]
            for (identity, answers, to), found in zip(items, group.signed_answers(items, hid=hid)):
                signed = {} if isinstance(found, Error) else found
                if len(signed) < len(set(answers)):
                    name = show_identity(identity)
                    warn(f"{name}: left out an answer that no member of this epoch signed for it")
                yield from ((identity, hid, to, *pair) for pair in signed.items())


def _joined(group: Group, paths: tuple[str, ...]) -> Iterator[tuple[AnswerLine, list[str]]]:
    """Yield each device's line, and who answered. The answers wait on disk, to keep memory flat."""
    try:
        with contextlib.closing(sqlite3.connect("")) as database:  # This names a temporary file.
            database.execute("CREATE TABLE answers (identity, hid, recipient, member, answer)")
            for path in paths:
                database.executemany("INSERT INTO answers VALUES (?,?,?,?,?)", _signed(group, path))
            rows = database.execute("SELECT * FROM answers ORDER BY 1, 2, 3, 4, rowid")
            for (identity, hid, to), alike in itertools.groupby(rows, lambda row: row[:3]):
                signed = dict(row[3:] for row in alike)
                yield AnswerLine(identity, hid, to, list(signed.values())), list(signed)
    except sqlite3.Error as error:
        raise Failure(f"a temporary file failed: {error}; set TMPDIR to a larger disk") from None


@command("sm9 joint collect --group group.pem ann.jsonl bo.jsonl cy.jsonl -o answers.jsonl")
@answer_files
@options.input_file("--group", "The group file, from a source you trust.", required=True)
@options.output_file("The list to write, with one line for each device.", required=True)
def collect(files: tuple[str, ...], group: str, output: str) -> None:
    """Check the signatures in the members' answer lists, and join the lists.

    This takes no secret, and cannot read an answer. It warns of each device with too few.
    """
    target, trusted = Output(output, key=True), keys.load(Group.load, group)
    needed, warn, devices, complete = record_of(trusted).committee.needed, Warnings(), 0, 0
    with target.open() as file:
        for line, signed in _joined(trusted, files):
            file.write(line.encode())
            devices, complete = devices + 1, complete + (len(signed) >= needed)
            if len(signed) < needed:
                name = show_identity(line.identity)
                warn(f"{name} has answers for one SM2 key only from {', '.join(signed)}")
        if not complete:
            raise Failure(f"no device has answers from {needed} members; add more members' lists")
    note(f"Devices with enough answers: {complete} of {devices}.")
