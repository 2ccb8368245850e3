"""Where things lie in the folders of dependencies that `--mount` names."""

from collections.abc import Iterable

# native/shims has the same list.
LIBRARY_FOLDERS = ("lib", "lib64", "lib/x86_64-linux-gnu")


def library_folders(prefixes: Iterable[str]) -> list[str]:
    return [f"{prefix}/{name}" for prefix in prefixes for name in LIBRARY_FOLDERS]
