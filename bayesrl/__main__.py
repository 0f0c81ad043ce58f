"""``python -m bayesrl`` is the ``bayesrl`` command."""

from bayesrl.cli import main

main()
