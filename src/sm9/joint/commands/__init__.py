"""`sm9 joint`: the commands of a joint centre. Only this package imports click and `sm9.cli`."""

from sm9.cli.toolkit import CommandGroup

joint = CommandGroup(
    "joint",
    help="""Run a key centre whose master key is shared among its members. It is experimental.

    The first six commands are the ceremony, in order. The others issue keys.
    """,
    subcommands={
        "plan": (f"{__name__}.ceremony:plan", "Plan a new key, an import or a refresh."),
        "start": (f"{__name__}.ceremony:start", "Round 1: announce fresh keys."),
        "compare": (f"{__name__}.ceremony:compare", "Print the code that you read to the others."),
        "deal": (f"{__name__}.ceremony:deal", "Round 2: send each member its secrets."),
        "confirm": (f"{__name__}.ceremony:confirm", "Round 3: check what was dealt, and sign."),
        "finish": (f"{__name__}.ceremony:finish", "Write the member file and the group file."),
        "answer": (f"{__name__}.issuing:answer", "Answer for a table of devices, as one member."),
        "collect": (f"{__name__}.collect:collect", "Check and join the members' answers."),
        "assemble": (f"{__name__}.issuing:assemble", "Make a device's key from the answers."),
    },
    example="""
    sm9 joint plan encrypt --messages mail --member ann --member bo --member cy --member di
    sm9 joint start --messages mail --state ann.state --name ann
    """,
)
