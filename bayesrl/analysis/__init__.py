"""Everything that a report says of some fits, each part worked out once."""
