"""Whether Triton can build the GPU's kernels here. Containers made only to run programs often lack what it needs."""

import os
import shutil
import sysconfig
from functools import cache
from pathlib import Path

from pointscene_core.installation import home, private_temporary_folder, release, say, writable

OLDEST_TRITON = (3, 2)  # the first whose loops take `loop_unroll_factor`


@cache
def triton_works() -> bool:
    """Says once why it does not."""
    if obstacle := _obstacle():
        say(f"{obstacle}, so the GPU runs PyTorch's slower operators in place of the tuned kernels")
    return not obstacle


def _obstacle() -> str:
    try:
        import triton
    except ImportError as error:
        return f"Triton cannot be imported ({error})"
    if release(triton.__version__) < OLDEST_TRITON:
        return f"Triton {triton.__version__} is older than {'.'.join(map(str, OLDEST_TRITON))}"
    # Triton builds a launcher for each new kernel, so a start from its cache would not show that these are missing.
    if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
        return "Triton finds no C compiler (install gcc)"
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists():
        return "Triton finds no Python.h (install python3-dev)"
    if not _place_cache():
        return "Triton can write no folder (set TRITON_CACHE_DIR)"
    try:
        triton.runtime.driver.active.utils  # noqa: B018 (it builds and loads Triton's link to the driver)
    except Exception as error:
        return f"Triton cannot start ({' '.join(str(error).split())})"
    return ""


def _place_cache() -> bool:
    usual = os.environ.get("TRITON_CACHE_DIR") or Path(os.environ.get("TRITON_HOME") or home(), ".triton/cache")
    if writable(Path(usual)):
        return True
    if folder := private_temporary_folder():
        os.environ["TRITON_CACHE_DIR"] = str(folder / "triton")
        say(
            f"{usual} cannot be written, so the GPU's kernels are kept only in {folder}: "
            "set TRITON_CACHE_DIR to a writable folder that lasts"
        )
    return folder is not None
