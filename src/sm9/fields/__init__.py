"""Finite fields: Fq, the two towers up to Fq12, and Fq12 packed into one integer."""
