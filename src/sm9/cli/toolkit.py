"""The command line's front door for the commands of another package, `sm9.joint.commands`.

It lies beside `__init__`, and not in it, so that other commands need not load all of this.
"""

from sm9.cli import options
from sm9.cli.command import CommandGroup, command
from sm9.cli.engine import expect_many_calls
from sm9.cli.errors import Failure, about, show_path
from sm9.cli.files import identity_list, inputs, keys
from sm9.cli.files.drafts import is_draft
from sm9.cli.files.outputs import Output, write_together
from sm9.cli.files.passwords import Passwords, warn_if_short
from sm9.cli.issuer import open_audit_log, write_chunks
from sm9.cli.terminal import note, say
