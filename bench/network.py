"""Times a default job with a delay on every site's link, and counts what the sites send.

    bench/run network [--delay 40] [--insecure] [--files a.csv b.csv --label fraud]

A coordinator and one agent for each file run on loopback, with TLS and masks unless --insecure. Agents reach the
coordinator through a relay that holds every byte for half the round-trip delay, and does not limit bandwidth.
"""

import argparse
import asyncio
import json
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from common import JAM, free_port
from shapes import generated


async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter, seconds: float) -> None:
    held: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while (item := await held.get())[1]:
            await asyncio.sleep(item[0] - time.monotonic())
            sink.write(item[1])
        sink.close()

    delivery = asyncio.create_task(deliver())
    with suppress(ConnectionError):
        while chunk := await source.read(1 << 20):
            held.put_nowait((time.monotonic() + seconds, chunk))
    held.put_nowait((0, b""))
    await delivery


async def jam(*arguments: object) -> str:
    process = await asyncio.create_subprocess_exec(JAM, *map(str, arguments), stdout=subprocess.PIPE)
    output, _ = await process.communicate()
    if process.returncode:
        raise SystemExit(f"jam {arguments[0]} failed")
    return output.decode()


async def measure(files: list[Path], label: str, delay: float, insecure: bool, folder: Path) -> None:
    port, scheme = free_port(), "http" if insecure else "https"

    async def relay(near_reader: asyncio.StreamReader, near_writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 22)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(carry(near_reader, far_writer, delay / 2), carry(far_reader, near_writer, delay / 2))

    server = await asyncio.start_server(relay, "127.0.0.1", 0, limit=1 << 22)
    delayed_url = f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    admin = ["--coordinator", f"{scheme}://127.0.0.1:{port}"]
    admin += [] if insecure else ["--credentials", str(folder / "hub/admin.pem")]
    with ExitStack() as processes:

        def start(*arguments: object) -> None:
            process = subprocess.Popen([JAM, *map(str, arguments)], stderr=subprocess.DEVNULL)
            processes.enter_context(process)
            processes.callback(process.kill)

        start("coordinator", "--state", folder / "hub", "--listen", f"127.0.0.1:{port}", *["--insecure"] * insecure)
        await asyncio.sleep(2)
        for file in files:
            if insecure:
                start("agent", "--data", file, "--coordinator", delayed_url, "--site", file.stem)
            else:
                token = (await jam("invite", file.stem, "--url", delayed_url, *admin)).strip()
                start("agent", "--data", file, "--invite", token, "--state", folder / f"{file.stem}-state")
        began = time.perf_counter()
        summary = json.loads(
            await jam("train", *admin, "--label", label, "--name", "bench", "--min-sites", len(files), "--json")
        )
        sent = max(site["bytes_sent"] for site in summary["sites"]) / 1e6
        seconds = time.perf_counter() - began
        print(f"{seconds:.0f} s, {summary['round_trips']} round trips, at most {sent:.0f} MB from a site")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--delay", type=float, default=40, help="of a round trip, in milliseconds")
    parser.add_argument("--insecure", action="store_true")
    parser.add_argument("--files", type=Path, nargs="+", help="one for each site; by default, generated")
    parser.add_argument("--label", default="label")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = flags.files or generated("small", Path(folder), sites=4, seed=0).sites
        asyncio.run(measure(files, flags.label, flags.delay / 1000, flags.insecure, Path(folder)))


if __name__ == "__main__":
    main()
