"""Pure decisions over frozen data: no I/O and no clock."""
