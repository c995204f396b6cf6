"""What is said while kernels are compiled."""


def test_a_first_run_says_once_that_it_is_compiling(shell):
    shell.environment["NUMBA_CACHE_DIR"] = str(cache := shell.folder / "cache")
    assert shell.run("pinna sample -n 1 -o p.h5", hears_compiling=True).stderr == ""
    first, second = (shell.run("pinna distance p.h5 p.h5", hears_compiling=True) for _ in range(2))
    assert len(list(cache.rglob("*.nbi"))) > 1
    assert first.stderr.startswith("pinna distance: compiling") and len(first.stderr.splitlines()) == 1
    assert (second.returncode, second.stderr, second.stdout) == (0, "", first.stdout)


def test_the_library_compiles_in_silence(shell):
    shell.environment["NUMBA_CACHE_DIR"] = str(cache := shell.folder / "cache")
    result = shell.run("python -c 'import pinna; pinna.template().vertices(pinna.DEFAULT)'", hears_compiling=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "") and any(cache.rglob("*.nbi"))
