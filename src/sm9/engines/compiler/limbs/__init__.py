"""How numbers modulo a prime are stored and multiplied: one module for each kind of hardware."""
