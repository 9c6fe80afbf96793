"""`sm9 setup`: a new key centre."""

from typing import Any

import click

import sm9
from sm9.cli.command import command
from sm9.cli.files import saving


@command("sm9 setup encrypt -o centre.pem --public centre.pub")
@click.argument("purpose", type=click.Choice(["sign", "encrypt"]))
@saving.pair_options
def setup(purpose: str, **settings: Any) -> None:
    """Create a key centre's master key, for signatures or for encryption.

    Whoever holds the master key can sign or decrypt as anyone. Give the public key to everybody.
    """
    master = sm9.SignMasterKey if purpose == "sign" else sm9.EncryptMasterKey
    saving.create_pair(master.generate, **settings)
