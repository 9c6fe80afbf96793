"""What every section shares: timing, fresh processes, tables and plots."""
