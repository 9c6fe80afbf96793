"""Running a key centre: its lists, its logs, and issuing keys on record.

`__all__` is for an operator's own program. The other names are for the commands and the service.
"""

from sm9.centre.checked_list import CheckedList, read_devices
from sm9.centre.deny_list import DenyList, extend_deny_list
from sm9.centre.issuing import AuditLog, IssuedKey, KeyRequest, issue
from sm9.centre.key_list import KEY_LIST_VERSION, KeyListEncoder, find_in_key_list, read_key_list
from sm9.centre.line_files import Log, appending, blank_line, open_locked
from sm9.centre.lists import read_list

__all__ = ["AuditLog", "DenyList", "IssuedKey", "KeyRequest", "issue"]

# Pickles and tracebacks name a class by its public place, which no move of its module changes.
for _class in AuditLog, DenyList, IssuedKey, KeyRequest:
    _class.__module__ = __name__
