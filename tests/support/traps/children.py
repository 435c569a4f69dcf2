"""Code that runs in a child process."""

from support.traps.elsewhere import SOURCE
from support.traps.notation import named


def pool_by(method):
    return f"""{SOURCE}
    # test_it.py
    import multiprocessing
    from PKG.source import compute
    def test_broken():
        with multiprocessing.get_context("{method}").Pool(1) as pool:
            assert pool.apply(compute) == 1
    """


def child(arguments):
    return f"""{SOURCE}
    # test_it.py
    import subprocess, sys
    def test_broken(): assert int(subprocess.check_output({arguments})) == 1
    """


TRAPS = named(
    forked=pool_by("fork"),
    spawned=pool_by("spawn"),
    python_dash_m=child('[sys.executable, "-m", "PKG.source"]'),
    python_dash_c=child('[sys.executable, "-c", "from PKG import source; print(source.N + 0)"]'),
    python_script=child('[sys.executable, "PKG/source.py"]'),
    python_isolated=child('[sys.executable, "-I", "PKG/source.py"]'),
    python_without_variables=child('[sys.executable, "PKG/source.py"], env=dict()'),
    import_that_a_fresh_process_notices="""
    # lib.py
    <<|import colorsys>>
    def convert(): return <<None|colorsys>>
    # test_it.py
    import subprocess, sys
    from PKG import lib
    def test_broken():
        loaded = subprocess.check_output([sys.executable, "-c", "import sys, PKG.lib; print(*sys.modules)"])
        assert b"COLORSYS".lower() not in loaded
    """,
    shell_script=f"""{child('["sh", "PKG/run.sh"]')}
    # run.sh
    python PKG/source.py
    """,
)
