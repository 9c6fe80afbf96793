"""What commands read and write: inputs, outputs, keys and passwords."""
