"""A flat log of clicks, grouped by user and cut into sessions: in one process, and then on a Dask cluster.

The log has a Parquet file for each day, so a user's clicks lie in many. On the cluster each file is first dealt into
buckets by user, and then each bucket is summarised by itself. To use many machines, give Client their scheduler.
"""

import tempfile
from operator import getitem
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import serrate as sr

DAY, LONGEST_PAUSE = 86_400, 1800  # in seconds


@sr.jit(returns="arrow")
def summarise(log: sr.Record) -> dict[str, sr.Tensor]:
    """A row for each user, in order. Their ids may be any integers, and their clicks may come in any order."""
    users, which = sr.unique(log.user, return_inverse=True)
    times = sr.group_by(log.time, which, users.shape[0]).sort(1).values
    spent = sr.group_by(log.spent, which, users.shape[0])
    sessions = (times.diff(dim=1) > LONGEST_PAUSE).sum(1) + 1
    return {"user": users, "clicks": times.lengths(1), "sessions": sessions, "spent": spent.sum(1)}


@sr.jit
def deal(log: sr.Record, bucket_count: int) -> dict[str, sr.Tensor]:
    """Each column with a row for each bucket. All of a user's clicks go to the same one."""
    bucket = log.user % bucket_count
    return {name: sr.group_by(log[name], bucket, bucket_count) for name in ("user", "time", "spent")}


def read_buckets(path: Path, bucket_count: int) -> list[pa.Table]:
    columns = deal(pq.read_table(path), bucket_count)
    return [pa.table({name: rows[at].arrow() for name, rows in columns.items()}) for at in range(bucket_count)]


def summarise_parts(parts: list[pa.Table]) -> pa.Table:
    return pa.table(summarise(pa.concat_tables(parts)))


def summarise_on_cluster(client: Client, files: list[Path], bucket_count: int = 4) -> pa.Table:
    days = client.map(read_buckets, files, bucket_count=bucket_count)
    buckets = [[client.submit(getitem, day, at) for day in days] for at in range(bucket_count)]
    return pa.concat_tables(client.gather(client.map(summarise_parts, buckets))).sort_by("user")


def write_log(folder: Path, days: int = 3, clicks: int = 20_000) -> list[Path]:
    """Made-up clicks, of which a few users make most. One in twenty buys something, for a price in cents."""
    random = np.random.default_rng(0)
    ids = random.integers(1 << 50, size=1000)
    files = [folder / f"day_{day}.parquet" for day in range(days)]
    for day, path in enumerate(files):
        columns = {
            "user": ids[random.zipf(1.3, clicks) % len(ids)],
            "time": day * DAY + random.integers(DAY, size=clicks),
            "spent": random.integers(100, 5000, clicks) * (random.random(clicks) < 0.05),
            "page": random.choice(["home", "search", "item"], clicks),  # never read, so never converted
        }
        pq.write_table(pa.table(columns), path)
    return files


def describe(summary: pa.Table) -> str:
    return f"{len(summary)} users had {summary['sessions'].to_numpy().sum()} sessions"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = write_log(Path(folder))
        print("Here:", describe(summarise_parts([pq.read_table(path) for path in files])))
        with (
            LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            ) as cluster,
            Client(cluster) as client,
        ):
            print("On the cluster:", describe(summarise_on_cluster(client, files)))


if __name__ == "__main__":
    main()
