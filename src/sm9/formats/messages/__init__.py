"""The layouts of signatures, ciphertexts and capsules."""
