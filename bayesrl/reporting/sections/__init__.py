"""The parts of a comparison's report, one function each."""
