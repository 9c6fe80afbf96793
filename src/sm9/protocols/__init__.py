"""The protocols, on columns of items. None of them knows which engine it runs on."""
