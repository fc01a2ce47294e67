"""What the tests of other products' clients share."""

from contextlib import closing, contextmanager

import pytest
from harness import TOKEN, Model, Server

PNG = b"\x89PNG"
PLOT = "import matplotlib.pyplot as plt\nplt.plot([1, 4, 9])\nplt.show()"
# It ends by itself, should no limit or cancellation end it.
SLOW = "import time\nprint('begun')\ntime.sleep(120)"


@contextmanager
def one_server(tmp_path_factory):
    """For a whole module, with its model as `model`. No client may go by way of a proxy."""
    with pytest.MonkeyPatch.context() as patch, Model() as model:
        for name in ("NO_PROXY", "no_proxy"):
            patch.setenv(name, "*")
        with closing(Server(tmp_path_factory.mktemp("server") / "home", model)) as server:
            server.model = model
            yield server


def with_token(url, token=TOKEN):
    return url.replace("://", f"://abacist:{token}@")
