"""`--each`: writing the outputs or checking the signatures of many files.

Small files go in batches, for speed. A large file, or one that failed in a batch, is then handled
like a single file, which also says what is wrong with it.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO, TypeVar

import click

from sm9.arguments import Readable
from sm9.batch import spread
from sm9.cli.engine import expect_many_calls
from sm9.cli.errors import REJECTED, Failure, naming, show_path, termination_as_interrupt
from sm9.cli.files import drafts, inputs, overwrite_guard, passwords
from sm9.cli.files.folders import FilePlace, FolderSearch, FoundFile, Partners, inode_of
from sm9.cli.files.inputs import Source
from sm9.cli.files.outputs import WriteMany, WriteOne
from sm9.cli.files.tally import Tally
from sm9.cli.terminal import note, progress

_SMALL_BYTES = 1 << 17
_BATCH_FILES = 128
_OPEN_DRAFTS = 16  # Each holds two descriptors, of which a process may have few.
_SYNCING_THREADS = 4  # A disk serves several requests to flush as one.
_BYTES_PER_FILE = 1 << 15  # In the progress bar, a file takes as long as this much more content.

S = TypeVar("S")
Advance = Callable[[int], None]


def _weight(files: Iterable[FoundFile]) -> int:
    return sum(file.size + _BYTES_PER_FILE for file in files)


def _batches(files: Partners, advance: Advance) -> Iterator[tuple[list[FoundFile], Advance]]:
    """Yield small files together and each large one alone, with what reports their reading."""
    advance(0)
    small = [file for file in files if file.size <= _SMALL_BYTES]
    for start in range(0, len(small), _BATCH_FILES):
        yield (batch := small[start : start + _BATCH_FILES]), lambda amount: None
        advance(_weight(batch))
    for file in files:
        if file.size > _SMALL_BYTES:
            yield [file], advance
            advance(_BYTES_PER_FILE)


def _small_contents(files: Iterable[FoundFile]) -> dict[FoundFile, bytes]:
    """Read the small files, but leave out any that is unreadable or has grown."""
    contents = {}
    for file in files:
        if file.size <= _SMALL_BYTES:
            with contextlib.suppress(OSError, Failure), file.place.open() as data:
                contents[file] = data.read(file.size + 1)
    return {file: content for file, content in contents.items() if len(content) <= file.size}


def check(
    search: FolderSearch,
    read: Callable[[Readable, str], S],
    one: Callable[[Readable, S], object],
    many: Callable[[list[tuple[bytes, S]]], Sequence[bool]],
) -> None:
    """Verify each file by `one`, or small ones by `many`. `read` takes a signature and its path."""
    expect_many_calls()
    places = search.with_signatures()
    with progress("Verifying", _weight(places)) as advance_bar:
        for batch, advance in _batches(places, advance_bar):
            signatures = {}
            for file in batch:
                with search.tally.attempt(file.place.path), _open_signature(places[file]) as data:
                    signatures[file] = read(data, places[file].path)
            small = _small_contents(signatures)
            for file, is_good in zip(small, many([(small[f], signatures[f]) for f in small])):
                if is_good:
                    del signatures[file]
                    search.tally.done += 1
            for file, signature in signatures.items():
                with search.tally.attempt(file.place.path), file.place.open() as data:
                    one(Source(data, advance), signature)
                    search.tally.done += 1


def _open_signature(place: FilePlace) -> BinaryIO:
    try:
        # A signature may be a link, since it is checked wherever it comes from.
        return place._replace(may_be_link=True).open()
    except (FileNotFoundError, Failure):
        raise Failure(f"its signature {show_path(place.path)} is missing", REJECTED) from None


def write(
    verb: str,
    removes_suffix: bool,
    search: FolderSearch,
    one: WriteOne,
    many: WriteMany | None,
    force: bool,
) -> None:
    """Write the output of each file, and say how many were written."""
    expect_many_calls()
    passwords.refuse_unused_file()
    outputs = search.without_suffix() if removes_suffix else search.with_suffix()
    with (
        termination_as_interrupt(),
        progress(f"{verb}ing", _weight(outputs)) as advance_bar,
        contextlib.closing(_OutputWriter(outputs, one, force, search.tally)) as writer,
    ):
        for batch, advance in _batches(outputs, advance_bar):
            results = {}
            if many is not None and (small := _small_contents(batch)):
                results = dict(zip(small, many(list(small.values()))))
            for start in range(0, len(batch), _OPEN_DRAFTS):
                writer.write(batch[start : start + _OPEN_DRAFTS], results, advance)
    ending = "ends" if removes_suffix else "does not end"
    note(f"{verb}ed {search.tally.conclude(f'file whose name {ending} in {search.suffix}')}.")


class _OutputWriter:
    """Writes the outputs of one run, over no input, no key, and none of each other."""

    def __init__(self, outputs: Partners, one: WriteOne, force: bool, tally: Tally) -> None:
        self._outputs, self._one, self._force, self._tally = outputs, one, force, tally
        self._new_names: dict[str, FilePlace] = {}
        """One of the names that were made in each folder, by that folder's path."""
        context = click.get_current_context()
        named = set(inputs.paths(context)) - {"-", *context.params["files"]}
        self._taken = {file.inode for file in outputs} | {inode_of(os.stat(p)) for p in named}

    def write(
        self, files: list[FoundFile], results: dict[FoundFile, object], advance: Advance
    ) -> None:
        """Write drafts, wait for the disk to have all of them, and then give them their names."""

        def sync(file: FoundFile) -> list[FoundFile]:
            with self._tally.attempt(file.place.path), naming(self._outputs[file]):
                written[file].sync()
                return [file]
            return []

        written: dict[FoundFile, drafts.Draft] = {}
        with contextlib.ExitStack() as stack:
            for file in files:
                with self._tally.attempt(file.place.path):
                    draft = self._draft(self._outputs[file], stack)
                    if isinstance(result := results.get(file), bytes):
                        draft.file.write(result)
                    else:
                        with file.place.open() as data:
                            self._one(Source(data, advance), draft.file)
                    draft.file.flush()
                    written[file] = draft
            for file in spread(sync, list(written), _SYNCING_THREADS):
                with self._tally.attempt(file.place.path), naming(self._outputs[file]):
                    written[file].publish()
                    self._note_new(self._outputs[file])
                    self._tally.done += 1

    def _draft(self, place: FilePlace, stack: contextlib.ExitStack) -> drafts.Draft:
        """Create the draft of an output, which `stack` closes, or refuse its place."""
        folder, name = stack.enter_context(place.entered(create=True))
        draft = stack.enter_context(contextlib.closing(drafts.Draft(name, folder)))
        with naming(place):
            try:
                existing = os.lstat(name, dir_fd=folder)
            except FileNotFoundError:
                draft.create()
            else:
                if inode_of(existing) in self._taken:
                    raise Failure(
                        f"its output '{place.path}' is also an input of this command, or the "
                        "output of another file; give this file a run and an -o of its own"
                    )
                overwrite_guard.check_chosen_name(place.path, existing, self._force)
                with place.open() as file:
                    is_writable = os.access(name, os.W_OK, dir_fd=folder)
                    overwrite_guard.check_replaceable(place.path, file, is_writable)
                    draft.create(replaced=file)
                self._taken.add(inode_of(existing))
        self._taken.add(inode_of(os.fstat(draft.file.fileno())))
        return draft

    def _note_new(self, place: FilePlace) -> None:
        """Remember an output's folder and those above it, which may be new as well."""
        while place.below and (folder := os.path.dirname(place.path)) not in self._new_names:
            self._new_names[folder] = place
            place = FilePlace(place.top, os.path.dirname(place.below))

    def close(self) -> None:
        """Make the new names survive a power cut."""
        for place in self._new_names.values():
            with contextlib.suppress(OSError, Failure), place.entered() as (folder, name):
                drafts.sync_folder(os.path.dirname(name), folder)
