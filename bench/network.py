"""Times a default job with a delay on every site's link, and counts what the sites send.

    bench/run network [--delay 40] [--insecure] [--sums exact] [--files a.csv b.csv --label fraud]

A coordinator and one agent for each file run on loopback, with TLS and masks unless --insecure. Agents reach the
coordinator through a relay that holds every byte for half the round-trip delay, and does not limit bandwidth.
"""

import argparse
import asyncio
import json
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from common import free_port, jam
from federation import federation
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


def train(files: list[Path], label: str, secure: bool, sums: str, port: int, relay_port: int) -> None:
    with federation(files, port, secure, sums, relay_port) as flags:
        began = time.perf_counter()
        summary = json.loads(jam("train", *flags, "--label", label, "--json"))
        seconds, sent = time.perf_counter() - began, max(site["bytes_sent"] for site in summary["sites"]) / 1e6
        print(f"{seconds:.0f} s, {summary['round_trips']} round trips, at most {sent:.0f} MB from a site")


async def measure(files: list[Path], label: str, delay: float, secure: bool, sums: str) -> None:
    port = free_port()

    async def relay(near_reader: asyncio.StreamReader, near_writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 22)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(carry(near_reader, far_writer, delay / 2), carry(far_reader, near_writer, delay / 2))

    server = await asyncio.start_server(relay, "127.0.0.1", 0, limit=1 << 22)
    await asyncio.to_thread(train, files, label, secure, sums, port, server.sockets[0].getsockname()[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--delay", type=float, default=40, help="of a round trip, in milliseconds")
    parser.add_argument("--insecure", action="store_true")
    parser.add_argument("--sums", choices=["guarded", "exact"], default="guarded")
    parser.add_argument("--files", type=Path, nargs="+", help="one for each site; by default, generated")
    parser.add_argument("--label", default="label")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = flags.files or generated("small", Path(folder), sites=4, seed=0).sites
        asyncio.run(measure(files, flags.label, flags.delay / 1000, not flags.insecure, flags.sums))


if __name__ == "__main__":
    main()
