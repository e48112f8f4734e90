"""Writes the invented tables and images that the guides use. Run it in this folder."""

from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from PIL import Image


def customers(n_rows, first_id, seed):
    """Three kinds of shopper, with skewed amounts and a few gaps."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])

    def amount(medians, spread):
        return np.array(medians)[kind] * rng.lognormal(0, spread, n_rows)

    table = pd.DataFrame(
        {
            "customer_id": [f"C{first_id + index:05}" for index in range(n_rows)],
            "orders": np.ceil(amount([3, 25, 6], 0.45)).astype(int),
            "basket": amount([25, 40, 190], 0.35).round(2),
            "days_idle": np.ceil(amount([120, 9, 35], 0.55)).astype(int),
            "plan": np.where(rng.random(n_rows) < np.array([0.1, 0.7, 0.4])[kind], "plus", "basic"),
        }
    )
    risk = np.log(table.days_idle / 120) * 1.3 - 1.5 * (table.plan == "plus")
    table["churn"] = np.where(rng.random(n_rows) < 1 / (1 + np.exp(-risk)), "yes", "no")
    table.loc[rng.random(n_rows) < 0.02, "basket"] = None
    return table


def orders(n_customers, seed):
    """A year's log of three kinds of shopper, with a row for each order."""
    rng, aisles = np.random.default_rng(seed), ["bakery", "drinks", "household", "produce"]
    tastes = [[0.1, 0.6, 0.2, 0.1], [0.4, 0.1, 0.1, 0.4], [0.1, 0.1, 0.7, 0.1]]
    rows = []
    for number, kind in enumerate(rng.choice(3, n_customers, p=[0.4, 0.3, 0.3]), 1):
        plan = "plus" if rng.random() < [0.1, 0.7, 0.4][kind] else "basic"
        for day in rng.integers([150, 366, 366][kind], size=1 + rng.poisson([2, 24, 6][kind])):
            date = np.datetime64("2024-01-01") + day
            amount = round([20, 35, 170][kind] * rng.lognormal(0, 0.4), 2)
            rows.append((date, f"C{number:05}", plan, rng.choice(aisles, p=tastes[kind]), amount))
    return pd.DataFrame(sorted(rows), columns=["date", "customer_id", "plan", "aisle", "amount"])


def profiles(n_rows, seed):
    """Genes that rise, fall, peak or dip over 12 hours, each at its own level and size."""
    rng, hours = np.random.default_rng(seed), np.arange(12)
    ramp, bump = np.tanh((hours - 5.5) / 2), 2 * np.exp(-((hours - 5) ** 2) / 6)
    shapes = np.array([ramp, -ramp, bump, -bump])[rng.integers(4, size=n_rows)]
    values = rng.normal(9, 2, (n_rows, 1)) + rng.uniform(0.3, 1.5, (n_rows, 1)) * shapes
    table = pd.DataFrame(values + rng.normal(0, 0.35, values.shape)).add_prefix("hour_").round(2)
    return table.rename(lambda index: f"g{index:04}").rename_axis("gene_id").reset_index()


def cells(seed):
    """Round cells with a nucleus each, on a dark ground, under a microscope's noise."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((150, 225))
    grey = np.full(y.shape, 60.0)
    for middle in 37.5 + 75 * np.indices((2, 3)).reshape(2, -1).T + rng.normal(0, 5, (6, 2)):
        distances = np.hypot(y - middle[0], (x - middle[1]) * rng.uniform(0.85, 1.2))
        grey[distances < rng.uniform(26, 32)] = 125
        grey[distances < rng.uniform(12, 18)] = 190
    return Image.fromarray((grey + rng.normal(0, 22, y.shape)).clip(0, 255).astype("uint8"))


def unevenly_lit(picture, seed):
    """Brighter toward one side, which the seed chooses."""
    angle = np.random.default_rng(seed).uniform(0, 2 * np.pi)
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in picture.size[::-1]), indexing="ij")
    light = 0.7 * np.exp(0.35 * (x * np.cos(angle) + y * np.sin(angle)))
    return (np.asarray(picture) * light).clip(0, 255).astype("uint8")


if __name__ == "__main__":
    customers(1000, 1, 0).to_csv("customers.csv", index=False)
    customers(300, 1001, 1).to_csv("customers_tonight.csv", index=False)
    orders(300, 0).to_csv("orders.csv", index=False)
    profiles(400, 0).to_csv("profiles.csv", index=False)
    cells(0).save("cells.png")
    cells(1).save("cells_later.png")
    Path("wells").mkdir(exist_ok=True)
    for seed, name in enumerate(["a1", "a2", "b1"], 2):
        well = unevenly_lit(cells(seed), seed)
        calibration = {"resolution": (2, 2), "metadata": {"unit": "um"}}
        tifffile.imwrite(f"wells/{name}.tif", well, imagej=True, compression="zlib", **calibration)
