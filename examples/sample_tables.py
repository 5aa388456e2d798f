"""Writes the made-up tables that the manual's examples read, into the working folder."""

import numpy as np
import pandas as pd

TOPICS = {
    "billing": ["invoice", "refund", "card", "price", "receipt"],
    "delivery": ["parcel", "courier", "address", "box", "tracking number"],
    "account": ["password", "login", "profile", "email", "user name"],
}
random = np.random.default_rng(0)


def customers(rows: int, first_id: int) -> pd.DataFrame:
    """Larger and busier teams choose dearer plans."""
    seats, visits = random.integers(1, 40, rows), random.poisson(12, rows)
    need = seats / 10 + visits / 6 + random.normal(0, 0.7, rows)
    return pd.DataFrame(
        {
            "customer_id": first_id + np.arange(rows),
            "age": random.integers(20, 70, rows),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "seats": seats,
            "visits": visits,
            "plan": np.array(["basic", "plus", "pro"])[np.digitize(need, [3.3, 4.8])],
        }
    )


def tickets(rows: int) -> pd.DataFrame:
    topics = random.choice(list(TOPICS), rows)
    faults = random.choice(["is wrong", "is missing", "has changed", "does not work"], rows)
    messages = [
        f"My {random.choice(TOPICS[topic])} {fault}, and I have waited {random.integers(2, 30)} days."
        for topic, fault in zip(topics, faults, strict=True)
    ]
    return pd.DataFrame({"message": messages, "topic": topics})


def calls(rows: int) -> pd.DataFrame:
    """Few of the people whom a bank calls subscribe: mostly the old, students, and those who did before."""
    age, earlier = random.integers(18, 90, rows), random.random(rows) < 0.1
    job = random.choice(["office", "trade", "student", "retired"], rows, p=[0.45, 0.35, 0.1, 0.1])
    odds = np.exp(-3.5 + 0.03 * (age - 40) + 1.5 * (job == "student") + 3 * earlier)
    subscribed = np.where(random.random(rows) < odds / (1 + odds), "yes", "no")
    return pd.DataFrame({"age": age, "job": job, "subscribed_before": earlier, "y": subscribed})


customers(400, 1000).to_csv("customers.csv", index=False)
customers(20, 2000).drop(columns="plan").to_csv("new-customers.csv", index=False)
customers(100, 3000).to_csv("last-month.csv", index=False)
tickets(200).to_csv("tickets.csv", index=False)
calls(2000).to_csv("calls.csv", index=False)
calls(500).to_csv("new-calls.csv", index=False)
