"""Runs one ragged kernel over a partitioned Parquet data set, on the workers of a Dask cluster.

The kernel travels as a pickle, and each worker compiles it for its own CPU. To use many machines, give Client the
address of their scheduler.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import serrate as sr


@sr.jit
def large_purchases(prices: sr.Tensor, threshold: float) -> sr.Tensor:
    """What each shopper spent on items above the threshold."""
    return sr.where(prices > threshold, prices, 0).sum(1)


def write_data_set(folder: Path, days: int = 4, shoppers: int = 1000) -> None:
    """Made-up baskets of 0 to 11 prices, in a partition for each day."""
    random = np.random.default_rng(0)
    lengths = random.integers(12, size=days * shoppers)
    prices = sr.ragged(random.exponential(20, lengths.sum()), lengths=lengths)
    table = pa.table({"day": np.repeat(range(days), shoppers), "prices": prices.arrow()})
    pq.write_to_dataset(table, folder, partition_cols=["day"], row_group_size=300)


def run_on_file(path: Path, kernel: sr.Kernel, threshold: float) -> sr.Tensor:
    spent: sr.Tensor = kernel(pq.read_table(path)["prices"], threshold)
    return spent


def spending(client: Client, folder: Path, threshold: float) -> sr.Tensor:
    """One total for each shopper, day after day."""
    files = sorted(folder.rglob("*.parquet"))
    return sr.cat(client.gather(client.map(run_on_file, files, kernel=large_purchases, threshold=threshold)))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        write_data_set(Path(folder))
        spent = spending(client, Path(folder), threshold=50.0)
        print(f"{len(spent)} shoppers spent {spent.sum():.2f} on items above 50")


if __name__ == "__main__":
    main()
