"""The tests of the installed package. Those of PyTorch use a GPU if there is one."""

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--inductor",
        action="store_true",
        help="give the rest of every graph to Inductor, which is slow to compile",
    )
    parser.addoption(
        "--full-size", action="store_true", help="test the models at their usual size"
    )
    parser.addoption(
        "--seeds",
        default="0:40",
        metavar="FIRST:END",
        help="the random programs to test (default: %(default)s)",
    )


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first, end = map(int, metafunc.config.getoption("--seeds").split(":"))
        metafunc.parametrize("seed", range(first, end))


@pytest.fixture(autouse=True, scope="session")
def private_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("NORM_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def harness(request):
    from harness import Harness

    with Harness(request.config.getoption("--inductor")) as harness:
        yield harness


@pytest.fixture
def traces(monkeypatch):
    """Empties the traces of `patch`, and lists the calls that are traced anew."""
    from norm_dialect.torch._eager import dispatch

    made, trace = [], dispatch.trace_call
    monkeypatch.setattr(dispatch, "_by_layouts", {})
    monkeypatch.setattr(dispatch, "_traces", {})
    monkeypatch.setattr(
        dispatch, "trace_call", lambda *call: made.append(call) or trace(*call)
    )
    return made
