"""Pure: which of a record's tests a change can reach, and why."""
