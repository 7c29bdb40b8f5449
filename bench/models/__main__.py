"""A new process cannot import from here, so the code is in `timing`."""

from .timing import main

main()
