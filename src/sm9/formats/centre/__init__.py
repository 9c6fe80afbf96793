"""The files of a key centre: lists of identities and devices, wrapped keys, and shares."""
