"""The `sm9` command. A subcommand's module is imported only when that subcommand runs."""

import click

import sm9
from sm9.cli.command import CommandGroup

main = CommandGroup(
    "sm9",
    help="""SM9 identity-based signatures and encryption, with SM2 and SM3.

    Exit status: 0 success; 1 a signature, ciphertext or sum was rejected; 2 anything else.
    """,
    subcommands={
        "setup": ("master_keys:setup", "Create a key centre's master key."),
        "extract": ("extract:extract", "Issue the key of an identity, or the keys of a list."),
        "split": ("master_keys:split", "Back a master key up as shares."),
        "combine": ("master_keys:combine", "Restore a master key from its shares."),
        "joint": (
            "sm9.joint.commands:joint",
            "Run a key centre that no one machine holds (experimental).",
        ),
        "sign": ("signing:sign", "Sign a file."),
        "verify": ("signing:verify", "Check a file's signature."),
        "encrypt": ("encryption:encrypt", "Encrypt a file to one or more identities."),
        "decrypt": ("encryption:decrypt", "Decrypt a file."),
        "inspect": ("inspect:inspect", "Say what a key, signature or ciphertext is."),
        "convert": ("convert:convert", "Change the layout of a key, signature or ciphertext."),
        "sm2": ("sm9.cli:sm2", "Sign and encrypt with SM2 keys."),
        "sm3": ("sums:sm3", "Print or check SM3 sums."),
        "demo": ("demo:demo", "Check the standard's examples and run every scheme."),
        "speed": ("speed:speed", "Time each operation on this machine."),
        "compile": ("compile:compile", "Compile the native engine's code ahead of time."),
        "trace": ("trace:trace", "Print every step of a scheme, to check a port against."),
        "serve": ("serve:serve", "Offer SM9 over HTTP."),
        "token": ("tokens:token", "Make a bearer token for the service."),
        "completion": ("completion:completion", "Print a shell's completion script."),
    },
    example="""
    sm9 setup sign -o master.pem --public master.pub
    sm9 extract --master master.pem --id alice@example.com -o alice.pem
    sm9 sign --key alice.pem report.pdf -o report.pdf.sig
    sm9 verify --public master.pub --id alice@example.com report.pdf
    """,
)
click.version_option(sm9.__version__, message="sm9 %(version)s")(main)

sm2 = CommandGroup(
    "sm2",
    help="Sign and encrypt with SM2 keys. `sm9 inspect` and `sm9 convert` take SM2 files too.",
    subcommands={
        "setup": ("master_keys:sm2_setup", "Create a key pair."),
        "sign": ("signing:sm2_sign", "Sign a file."),
        "verify": ("signing:sm2_verify", "Check a file's signature."),
        "encrypt": ("encryption:sm2_encrypt", "Encrypt a file to one or more public keys."),
        "decrypt": ("encryption:sm2_decrypt", "Decrypt a file."),
    },
    example="sm9 sm2 setup -o dave.pem --public dave.pub",
)
