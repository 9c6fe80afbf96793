"""A key centre that no one machine holds. It is experimental; see docs/joint-centre.md."""

from sm9.joint.dealer import deal
from sm9.joint.group import Assembly, Group
from sm9.joint.member import Member

__all__ = ["Assembly", "Group", "Member", "deal"]
