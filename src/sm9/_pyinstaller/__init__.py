"""PyInstaller finds this folder's hook through an entry point, so a build needs no options."""

import os


def hook_folders() -> list[str]:
    return [os.path.dirname(__file__)]
