"""Finite fields: Fq, and the two towers up to Fq12."""
