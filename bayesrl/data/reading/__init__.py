"""From a lab's files to Trials, in a straight line. `build` runs the steps, so start there."""
