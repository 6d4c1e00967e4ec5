"""Reading each format, and writing scores.

Our side of reading is the whole of `jam describe`, which types and summarises every column. The peer reads the file
into Arrow and computes the same summaries, a column on each core: the missing cells, the range and mean of numbers, the
range of times, and the counts of texts. The two must agree on all but the commonest texts. A peer that is said
to be "reading alone" leaves the summaries out of its time.

Our side of writing is `jam predict --keep` with a linear model, so that the files are most of the work. The peer reads
with pyarrow, scores with scikit-learn's logistic regression, and writes the same columns with pyarrow.

A size is the rows, but for wide files it is the columns. PostgreSQL is left out if its server is not installed.
"""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import adbc_driver_postgresql.dbapi as adbc
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import scipy.io.arff
from common import JAM, free_port, jam
from contest import Contest, Sides
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

WIDE_ROWS = 1_000
POOL = ThreadPoolExecutor(pa.cpu_count())
INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)

Draw = Callable[[int], pa.Table]
Write = Callable[[pa.Table, Path], object]
Read = Callable[[Path], pa.Table]
Summary = dict[str, Any]


def numbers(rows: int, columns: int, decimals: int | None) -> pa.Table:
    random = np.random.default_rng(1)
    values = (random.standard_normal(rows) * 10 ** (column % 3) for column in range(columns))
    return pa.table({f"x{n}": each if decimals is None else each.round(decimals) for n, each in enumerate(values)})


def words(random: np.random.Generator, pattern: str, count: int, rows: int) -> pa.Array:
    return pa.array([pattern.format(n) for n in range(count)]).take((count * random.random(rows) ** 2).astype(int))


def mixed(rows: int) -> pa.Table:
    random = np.random.default_rng(2)
    texts = {"k{}": 2, "brand-{}": 6, "país {}": 30, "Route {}, north": 80, "merchant category no. {}": 400}
    return pa.table(
        {"at": np.sort(random.integers(1_600_000_000, 1_660_000_000, rows)).astype("datetime64[s]")}
        | {
            f"amount{n}": pa.array(random.lognormal(3, 1, rows).round(2), mask=random.random(rows) < n / 20)
            for n in range(4)
        }
        | {f"count{n}": random.poisson(4**n, rows) for n in range(1, 4)}
        | {f"kind{count}": words(random, pattern, count, rows) for pattern, count in texts.items()}
    )


def distinct_texts(rows: int) -> pa.Table:
    random = np.random.default_rng(3)
    return pa.table(
        {
            "reference": [f"{number:020x}" for number in random.integers(2**63, size=rows)],
            "customer": words(random, "c{}@example.com", rows // 10, rows),
            "shop": words(random, "shop {}", rows // 100, rows),
            "amount": random.lognormal(3, 1, rows).round(2),
        }
    )


def decimals(rows: int) -> pa.Table:
    return numbers(rows, 24, 3)


def doubles(rows: int) -> pa.Table:
    return numbers(rows, 12, None)


def wide(columns: int) -> pa.Table:
    return numbers(WIDE_ROWS, columns, 3)


def write_csv(table: pa.Table, path: Path) -> None:
    with pa.output_stream(path) as out:
        pyarrow.csv.write_csv(table, out)


def write_plain_parquet(table: pa.Table, path: Path) -> None:
    # As jam does, which builds no dictionaries.
    pyarrow.parquet.write_table(table, path, use_dictionary=False)


def write_utf16(table: pa.Table, path: Path) -> None:
    write_csv(table, path)
    path.write_bytes(path.read_bytes().decode().encode("utf-16"))


def write_json(table: pa.Table, path: Path) -> None:
    table.to_pandas().to_json(path, orient="records", lines=True, date_format="iso", date_unit="s", force_ascii=False)


def write_arff(table: pa.Table, path: Path) -> None:
    header = "".join(f"@attribute {name} numeric\n" for name in table.column_names)
    with path.open("wb") as out:
        out.write(f"@relation numbers\n{header}@data\n".encode())
        pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(include_header=False))


def write_xlsx(table: pa.Table, path: Path) -> None:
    table.to_pandas().to_excel(path, index=False, engine="xlsxwriter")


def read_wide(path: Path) -> pa.Table:
    # The default block would hold only a few rows.
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(block_size=16 << 20))


def read_utf16(path: Path) -> pa.Table:
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(encoding="utf-16"))


def read_parquet(path: Path) -> pa.Table:
    texts = [field.name for field in pyarrow.parquet.read_schema(path) if field.type == pa.string()]
    return pyarrow.parquet.ParquetFile(path, read_dictionary=texts).read()


def read_arff(path: Path) -> pa.Table:
    rows, header = scipy.io.arff.loadarff(path)
    return pa.table({name: rows[name] for name in header.names()})


def read_xlsx(path: Path) -> pa.Table:
    return pa.Table.from_pandas(pd.read_excel(path, engine="calamine"))


def summary(column: pa.ChunkedArray) -> Summary:
    facts = {"missing": column.null_count}
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return facts | pc.min_max(column).as_py() | {"mean": pc.mean(column).as_py()}
    if pa.types.is_timestamp(column.type):
        ends = pc.min_max(column).as_py()
        return facts | {"earliest": str(ends["min"]), "latest": str(ends["max"])}
    values, counts = column.value_counts().flatten()
    return facts | {"distinct": len(values), "commonest": values.take(pc.top_k_unstable(counts, 3)).to_pylist()}


def summaries(table: pa.Table) -> list[Summary]:
    return list(POOL.map(summary, table.columns))


def describing(ours: Callable[[], str | bytes], read: Callable[[], pa.Table], is_alone: bool = False) -> Sides:
    last: dict[str, Any] = {}

    def peer() -> None:
        table = read()
        last["peer"] = table if is_alone else summaries(table)

    def judge() -> None:
        columns = json.loads(last["ours"])["files"][0]["columns"]
        for found, expected in zip(columns, summaries(last["peer"]) if is_alone else last["peer"], strict=True):
            # Texts that are equally common may come in either order.
            for fact in expected.keys() - {"commonest"}:
                if isinstance(expected[fact], float):
                    np.testing.assert_allclose(found[fact], expected[fact], 1e-6, 1e-5, err_msg=found["name"])
                else:
                    np.testing.assert_equal(found[fact], expected[fact], err_msg=found["name"])

    return Sides(lambda: last.update(ours=ours()), peer, judge)


def stored(folder: Path, draw: Draw, size: int, ending: str, write: Write) -> Path:
    path = folder / f"{draw.__name__}-{size}.{ending}"
    if not path.exists():
        draft = path.with_name(f"draft-{path.name}")
        write(draw(size), draft)
        draft.rename(path)
    return path


def from_file(
    draw: Draw,
    ending: str = "csv",
    write: Write = write_csv,
    read: Read = pyarrow.csv.read_csv,
    is_alone: bool = False,
) -> Callable[[Path, int], Iterator[Sides]]:
    def prepare(folder: Path, size: int) -> Iterator[Sides]:
        path = stored(folder, draw, size, ending, write)
        yield describing(partial(jam, "describe", path, "--json"), partial(read, path), is_alone)

    return prepare


def from_parquet(draw: Draw, compression: str, is_alone: bool = False) -> Callable[[Path, int], Iterator[Sides]]:
    write = partial(pyarrow.parquet.write_table, compression=compression)
    return from_file(draw, f"{compression}.parquet", write, read_parquet, is_alone)


def from_pipe(folder: Path, rows: int) -> Iterator[Sides]:
    path = stored(folder, mixed, rows, "csv", write_csv)

    def piped(read: Callable[[Any], Any]) -> Any:
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
            return read(cat.stdout)

    def ours(pipe: Any) -> bytes:
        return subprocess.check_output([JAM, "describe", "-", "--json"], stdin=pipe)

    yield describing(partial(piped, ours), partial(piped, pyarrow.csv.read_csv))


@contextmanager
def postgres_server() -> Iterator[str]:
    # The server refuses to run as root.
    owner, port = "nobody" if os.getuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(program: str, *arguments: str) -> None:
            command = [str(Path(str(INITDB)).with_name(program)), *arguments, "--pgdata", "data"]
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username", "owner", "--encoding", "UTF8", "--no-locale", "--no-sync", "--auth", "trust")
        run("pg_ctl", "start", "--log", "log", "-o", f"-p {port} -k {folder} -h 127.0.0.1 -c fsync=off")
        try:
            yield f"postgresql://owner@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")


def from_postgres(_: Path, rows: int) -> Iterator[Sides]:
    query = "SELECT * FROM payments"
    with postgres_server() as address:
        with adbc.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("payments", mixed(rows))
            cursor.execute("VACUUM ANALYZE payments")

        def read() -> pa.Table:
            with adbc.connect(address) as connection, connection.cursor() as cursor:
                cursor.execute(query)
                return cursor.fetch_arrow_table()

        yield describing(partial(jam, "describe", address, "--query", query, "--json"), read)


def labelled(rows: int) -> pa.Table:
    random, table = np.random.default_rng(4), numbers(rows, 6, 3)
    logits = table["x0"].to_numpy() - table["x1"].to_numpy() / 8 + random.logistic(size=rows)
    table = table.append_column("id", pa.array([f"p{row:08}" for row in range(rows)]))
    table = table.append_column("shop", words(random, "Route {}, north", 80, rows))
    return table.append_column("label", pa.array((logits > 1).astype(int)))


def writing(ending: str, write: Write, read: Read) -> Callable[[Path, int], Iterator[Sides]]:
    inputs, kept = [f"x{n}" for n in range(6)], ["id", "shop"]

    def prepare(folder: Path, rows: int) -> Iterator[Sides]:
        training, path = (stored(folder, labelled, size, "csv", write_csv) for size in (4_000, rows))
        model, ours, theirs = folder / "linear.jam", folder / f"ours.{ending}", folder / f"theirs.{ending}"
        jam("train", training, "--label", "label", "--ignore", ",".join(kept), "--learners", "logistic", "--out", model)
        examples = pd.read_csv(training)
        fitted = LogisticRegression().fit(examples[inputs].to_numpy(), examples["label"])

        def peer() -> None:
            table = pyarrow.csv.read_csv(
                path, convert_options=pyarrow.csv.ConvertOptions(include_columns=inputs + kept)
            )
            low, high = fitted.predict_proba(np.array([table[name].to_numpy() for name in inputs]).T).T.astype(
                np.float32
            )
            scores = {"prediction": (high > low).astype(np.int8), "score": high, "p_0": low, "p_1": high}
            decision = pa.array(["allow", "block"]).take(scores["prediction"])
            write(pa.table({name: table[name] for name in kept} | scores | {"decision": decision}), theirs)

        def judge() -> str:
            found, expected = read(ours), read(theirs)
            if found.column_names != expected.column_names or any(found[name] != expected[name] for name in kept):
                raise AssertionError("the columns differ")
            labels = pyarrow.csv.read_csv(path)["label"]
            areas = [roc_auc_score(labels, each["score"]) for each in (found, expected)]
            if areas[0] < areas[1] - 0.02:
                raise AssertionError(f"our scores are worse: AUC {areas}")
            return "AUC " + " / ".join(f"{area:.2f}" for area in areas)

        yield Sides(partial(jam, "predict", model, path, "--keep", ",".join(kept), "--out", ours), peer, judge)

    return prepare


def reading(
    feature: str, prepare: Callable[[Path, int], Iterator[Sides]], peer: str = "pyarrow", large: int = 1_000_000
) -> Contest:
    return Contest(feature, "describe", peer, prepare, 5_000, large)


ALONE = "pyarrow, reading alone"
CONTESTS = [
    reading("CSV of short decimals", from_file(decimals)),
    reading("CSV of full doubles", from_file(doubles)),
    reading("Mixed CSV", from_file(mixed)),
    reading("Mixed CSV", from_file(mixed, is_alone=True), ALONE),
    reading("CSV of distinct texts", from_file(distinct_texts)),
    Contest("Wide CSV", "describe", "pyarrow", from_file(wide, read=read_wide), 200, 10_000),
    reading("Mixed CSV in gzip", from_file(mixed, "csv.gz"), large=300_000),
    reading("Mixed CSV in zstd", from_file(mixed, "csv.zst")),
    reading("Mixed CSV in UTF-16", from_file(mixed, "utf16.csv", write_utf16, read_utf16), large=300_000),
    reading("Mixed CSV from a pipe", from_pipe),
    reading("JSON Lines", from_file(mixed, "jsonl", write_json, pyarrow.json.read_json), large=300_000),
    reading("Parquet of doubles", from_parquet(doubles, "snappy")),
    reading("Mixed Parquet", from_parquet(mixed, "snappy")),
    reading("Mixed Parquet", from_parquet(mixed, "snappy", is_alone=True), ALONE),
    reading("Mixed Parquet in zstd", from_parquet(mixed, "zstd")),
    reading(
        "Parquet of distinct texts",
        from_file(distinct_texts, "parquet", pyarrow.parquet.write_table, pyarrow.parquet.read_table),
    ),
    reading("xlsx", from_file(mixed, "xlsx", write_xlsx, read_xlsx), "pandas with calamine", 50_000),
    reading("ARFF", from_file(decimals, "arff", write_arff, read_arff), "SciPy", 200_000),
    *([reading("PostgreSQL", from_postgres, "ADBC", 300_000)] if INITDB else []),
    *(
        Contest(f"Scores as {name}", "predict", "pyarrow and scikit-learn", prepare, 5_000, 1_000_000)
        for name, prepare in {
            "CSV": writing("csv", write_csv, pyarrow.csv.read_csv),
            "Parquet": writing("parquet", write_plain_parquet, pyarrow.parquet.read_table),
        }.items()
    ),
]
