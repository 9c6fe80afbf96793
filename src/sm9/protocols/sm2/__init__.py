"""SM2, in the steps of GB/T 32918."""
