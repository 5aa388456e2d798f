"""The latency of `serve-model` for one row, over loopback on one connection.

python benchmarks/serve_model.py MODEL TABLE.csv [MODEL TABLE.csv]...
"""

import http.client
import json
import os
import subprocess
import sys
import time
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

WARM_UP, REQUESTS = 20, 300


def milliseconds(url: str, records: list[dict]) -> np.ndarray:
    connection, times = http.client.HTTPConnection(urlsplit(url).netloc), []
    for record in records:
        body, started = json.dumps([record]).encode(), time.perf_counter()
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        answer = connection.getresponse()
        content = answer.read()
        times.append(1000 * (time.perf_counter() - started))
        assert answer.status == 200, content
    return np.array(times[WARM_UP:])


def main() -> None:
    environment = {name: value for name, value in os.environ.items() if name != "ANS_TUNE_MODEL_TOKEN"}
    for folder, table in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        rows = pd.read_csv(table).sample(WARM_UP + REQUESTS, replace=True, random_state=0)
        command = [sys.executable, "-m", "ans_tune", "serve-model", folder, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
            try:
                times = milliseconds(
                    server.stdout.readline().split()[2], json.loads(rows.to_json(orient="records"))
                )
            finally:
                server.terminate()
        print(
            f"{folder}: median {np.median(times):.1f} ms, 95% under {np.quantile(times, 0.95):.1f} ms",
            flush=True,
        )


if __name__ == "__main__":
    main()
