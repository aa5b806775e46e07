"""`auto` beside the best count baseline, on simulated shops from 50 events up, or on logs of your own.

python benchmarks/small_logs.py [LOG ...]
"""

import argparse
import json

import nextitem
from nextitem.data.shop import simulate_shop

BASELINES = ["popular", "repeat", "markov", "itemknn", "sessionknn"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="*")
    logs = parser.parse_args().logs
    for log in logs or (simulate_shop(visits, min(2 * visits, 600))[0] for visits in (10, 100, 400, 2000)):
        events = nextitem.read(log)
        evaluation = nextitem.evaluate(events, ["auto", *BASELINES], k=10, test_share=0.1 if logs else 0.2)
        auto, *others = evaluation.table.filter(targets="all", metric="ndcg@10").to_dicts()
        best = max(others, key=lambda row: row["value"])
        row = {"log": log if logs else "simulated", "events": len(events), "protocol": evaluation.setup.protocol}
        row |= {"cases": auto["cases"], "train_s": round(evaluation.outcomes[0].train_seconds)}
        row |= {own["model"]: f"{own['value']:.3f} ±{(own['high'] - own['low']) / 2:.3f}" for own in (auto, best)}
        print(json.dumps(row | {"notes": evaluation.outcomes[0].notes}, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
