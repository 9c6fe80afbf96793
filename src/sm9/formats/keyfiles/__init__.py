"""Key files: PEM, PKCS#8 and bare values, as each known writer lays them out."""
