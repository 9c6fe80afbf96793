"""What PyInstaller cannot find by following the imports."""

from PyInstaller.utils.hooks import copy_metadata

datas = copy_metadata("gmpy2")  # It reads its own version when it is imported.
