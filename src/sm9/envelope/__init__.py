"""The envelope: files of any size, for SM9 identities or SM2 keys."""
