"""What `sm9 inspect` and `sm9 convert` do with a joint centre's files."""

import functools

from sm9 import limits
from sm9.cli.toolkit import Output, inputs, keys, note, options, show_path, warn_if_short
from sm9.errors import FormatError, Step
from sm9.formats import Description, describe_encryption, fingerprint_of, parsed_lines
from sm9.joint import Group, Member, container, record_of
from sm9.joint.answer_lists import read_line
from sm9.joint.committee import read_group
from sm9.joint.member import read_member_header
from sm9.joint.participant import read_state_header
from sm9.joint.transcript import CODE_BYTES, Plan, read_message_header, read_plan

NOT_FOR_THESE_FILES = "is not for a joint centre's files"


def readable(digest: bytes) -> str:
    """Return a code, or the start of a digest, in groups of digits that can be read aloud."""
    digits = digest[:CODE_BYTES].hex()
    return "-".join(digits[start : start + 5] for start in range(0, len(digits), 5))


def group_in(data: bytes, path: str, reader: keys.KeyReader) -> Group:
    """Return the group of a group file, or of a member file once its share is checked."""
    if container.has_block(data, container.MEMBER):
        return reader.passwords.unlock(path, functools.partial(Member.load, data)).group
    return Group.load(data)


def change_password(data: bytes, path: str, output: str, reader: keys.KeyReader) -> None:
    """Copy a member file under a new password."""
    if container.has_block(data, container.GROUP):
        raise FormatError("a group file has no other layout", step=Step.EXPORT_PUBLIC)
    reader.refuse(NOT_FOR_THESE_FILES, "id", "hid", "public", "unwrap")
    target = Output(output, private=True)
    own = reader.passwords.unlock(path, functools.partial(Member.load, data))
    target.write(own.to_pem(password := reader.passwords.new()))
    warn_if_short(password, "the member's")
    note(f"Once the copy opens, erase {show_path(path)} and its backups: they hold the same share.")


def describe_plan(plan: Plan) -> Description:
    before = f", where it took {len(plan.source)} old shares" if len(plan.source) > 1 else ""
    return {
        "purpose": "refresh" if plan.previous else "import" if plan.source else "new key",
        "keys": plan.committee.scheme,
        **({"fingerprint": fingerprint_of(plan.source[0])} if plan.source else {}),
        **({"replaces": readable(plan.previous)} if plan.previous else {}),
        "members": ", ".join(plan.committee.names),
        "dealers": ", ".join(plan.dealers),
        "tolerate": plan.committee.tolerate,
        "threshold": f"any {plan.committee.tolerate + 1} members will hold the master key{before}",
    }


def _describe_group(group: Group) -> Description:
    record = record_of(group)
    return {
        "keys": record.committee.scheme,
        "fingerprint": group.public_key().fingerprint(),
        "members": ", ".join(group.names),
        "tolerate": group.tolerate,
        "needed": record.committee.needed,
        "epoch": readable(record.epoch),
    }


def _describe_secrets(body: bytes) -> Description:
    if not container.is_locked(field := container.unpack(body)[-1]):
        return {"private": True}
    return {"private": True, "encryption": describe_encryption(field)}


def _describe_block(label: str, body: bytes) -> Description:
    if label == container.GROUP:
        return _describe_group(Group(read_group(body)))
    if label == container.MEMBER:
        group, name = read_member_header(body)
        return {"name": name, **_describe_group(group), **_describe_secrets(body)}
    if label == container.STATE:
        plan, name = read_state_header(body)
        return {"name": name, **describe_plan(plan), **_describe_secrets(body)}
    if label == container.PLAN:
        plan = read_plan(body)
        return {**describe_plan(plan), "plan": readable(plan.digest())}
    sender, digest = read_message_header(body)
    follows = dict(zip(container.ROUNDS.values(), ("plan", "round_1", "epoch")))[label]
    return {"sender": sender, follows: readable(digest)}


def _summary(title: str) -> Description:
    return {
        "type": "joint-" + title.replace(" ", "-"),
        "summary": f"SM9 joint centre's {title}",
        "scheme": "SM9",
        "private": False,
        "version": container.VERSION,
    }


def describe(
    source: inputs.Source, path: str, reader: keys.KeyReader, check: bool, show_secrets: bool
) -> Description:
    """Describe a file for `sm9 inspect`. With `check`, open a member file and check its share."""
    options.refuse(NOT_FOR_THESE_FILES, show_secrets=show_secrets)
    reader.refuse(NOT_FOR_THESE_FILES, "id", "hid", "unwrap")
    if b'"answers":' in (data := source.peek(limits.KEY_FILE_BYTES + 1)):
        options.refuse("is not for answers; use `sm9 joint collect`", check=check)
        counts = [len(line.answers) for _, line in parsed_lines(source, read_line)]
        return {**_summary("answer list"), "lines": len(counts), "answers": sum(counts)}
    label, _ = container.from_pem(data)
    with container.reading(data, label) as body:
        found = _summary(container.TITLES[label]) | _describe_block(label, body)
    if not (check or (label == container.MEMBER and reader.flags["password_file"])):
        return found
    if label not in (container.MEMBER, container.GROUP):
        raise FormatError("--check is for a member or group file; the ceremony checks the others")
    public, trusted = group_in(data, path, reader).public_key(), reader.known["master_public"]
    if trusted is not None and type(public).load(trusted) != public:
        raise FormatError("this joint centre has another master key than the one given")
    # Anyone can make a group of their own around a master public key, and a share that fits it.
    share = "the share matches its commitments, and " if label == container.MEMBER else ""
    return {
        **found,
        "consistent": f"{share}the group is signed by the keys that it lists",
        "origin": "unknown; compare the epoch with the one that the members' ceremony printed",
    }
