import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from opverdict.backends.catalog import find_backend
from opverdict.backends.environments import Environments
from opverdict.runner.slot import Slot
from support.programs import missing


@pytest.fixture(scope="session")
def software_vulkan(pytestconfig):
    """The variables that put the WebGPU provider on Mesa's lavapipe."""
    prefix = Path(os.environ.get("LAVAPIPE_PREFIX") or pytestconfig.rootpath / ".tools" / "lavapipe")
    drivers = sorted(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"))
    if not drivers:
        missing(f"software Vulkan is not installed in {prefix}; see docs/providers.md")
    return {"VK_ICD_FILENAMES": str(drivers[0]), "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}


@pytest.fixture(scope="module")
def python_of(new_cli):
    with new_cli() as cli:
        yield lambda name: Environments(cli.home).provide(find_backend(name, {}))


@pytest.fixture(scope="module")
def new_slot(python_of):
    """A real executor of a built-in backend, with some settings replaced."""
    with ExitStack() as slots:

        def new_slot(name, **settings):
            backend = find_backend(name, {}).overridden(settings)
            return slots.enter_context(closing(Slot(backend, python_of(name))))

        yield new_slot
