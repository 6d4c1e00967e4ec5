"""A coordinator and an agent for each file, on loopback, as they run across machines."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from common import JAM, jam, running


@contextmanager
def federation(
    files: list[Path], port: int, secure: bool, sums: str, agents_port: int | None = None
) -> Iterator[list[object]]:
    """Yields the flags that train on all the sites. `secure` is TLS and masks, and agents dial `agents_port`."""
    scheme = "https" if secure else "http"
    agents_url = f"{scheme}://127.0.0.1:{agents_port or port}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        admin: list[object] = ["--coordinator", f"{scheme}://127.0.0.1:{port}"]
        admin += ["--credentials", folder / "hub/admin.pem"] if secure else []

        def start(*arguments: object, listens_on: int | None = None) -> None:
            stack.enter_context(running([JAM, *map(str, arguments)], listens_on))

        flags = ["--state", folder / "hub", "--listen", f"127.0.0.1:{port}", *["--insecure"] * (not secure)]
        start("coordinator", *flags, listens_on=port)
        for file in files:
            if secure:
                token = jam("invite", file.stem, "--url", agents_url, *admin).strip()
                start("agent", "--data", file, "--sums", sums, "--invite", token, "--state", folder / file.stem)
            else:
                start("agent", "--data", file, "--sums", sums, "--coordinator", agents_url, "--site", file.stem)
        yield [*admin, "--name", "bench", "--min-sites", len(files)]
