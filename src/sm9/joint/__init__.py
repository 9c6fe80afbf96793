"""A key centre that no one machine holds. It is experimental; see docs/joint-centre.md."""

from sm9.joint.answer_lists import AnswerLine
from sm9.joint.group import Assembly, Group, hid_for, record_of
from sm9.joint.member import Member
from sm9.joint.participant import deal

__all__ = ["Assembly", "Group", "Member", "deal"]

# Pickles and tracebacks name a class by its public place, which no move of its module changes.
for _class in Assembly, Group, Member:
    _class.__module__ = __name__
