"""Loading the project once for a run and its retries.

The process that has loaded the tests runs them as it would in a plain run. Just before that it forks a
*spare*, which waits, and forks again for each retry. A fork must start as a new process would after loading.
Where it cannot, there is no spare, and tbase starts a new process.
"""


class Unsafe(Exception):
    """A fork would not behave like a new process."""
