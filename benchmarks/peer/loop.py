"""Trains a peer's model by the clock.

Its data is prepared before the clock starts, its lists are made while the clock stands, and the loop is plain PyTorch
with fused Adam, so only the model is timed. With `stops`, the rate falls to zero over the last part of the time.
"""

import json
import sys
import time
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

CLOSING_SHARE = 0.3


def newest(items, starts, stops, width, padding):
    """[spans, width] the end of each span, padded on the left."""
    events = stops[:, None] - np.arange(width, 0, -1)
    return torch.from_numpy(np.where(events >= starts[:, None], items[events.clip(min=0)], padding))


@torch.no_grad()
def lists_of(peer, items, offsets, job):
    peer.model.eval()
    lists = []
    for first in range(0, len(offsets) - 1, 256):
        bounds = offsets[first : first + 257]
        scores = peer.scores(newest(items, bounds[:-1], bounds[1:], job["window"], -1))
        for row, (start, stop) in enumerate(pairwise(bounds) if job["exclude_seen"] else ()):
            scores[row, items[start:stop]] = -torch.inf
        lists.append(scores.topk(job["k"]).indices)
    peer.model.train()
    return torch.cat(lists).numpy()


def main():
    library, folder, job = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
    arrays = {name: array.astype(np.int64) for name, array in np.load(folder / "in.npz").items()}
    items, offsets = arrays["items"], arrays["offsets"]
    torch.manual_seed(0)
    peer = import_module(f"with_{library}").Peer(job, int(items.max()) + 1)
    starts, stops = offsets[:-1], offsets[1:]
    if not peer.every_position:  # each prefix is an example
        starts, stops = np.repeat(starts, np.diff(offsets)), np.arange(len(items)) + 1
    examples = newest(items, starts, stops, job["window"] + 1, -1)[stops - starts > 1]
    optimizer = torch.optim.Adam(peer.model.parameters(), betas=(0.9, 0.98), fused=True)

    def batches():
        while True:
            yield from (examples[rows] for rows in torch.randperm(len(examples)).split(job["batch"]))

    spent, targets, lists, due = 0.0, 0, [], job.get("stops", [])
    for number, batch in enumerate(batches()):
        started, left = time.perf_counter(), 1 - spent / job["seconds"]
        optimizer.param_groups[0]["lr"] = job.get("rate", 1e-3) * (min(left / CLOSING_SHARE, 1) if due else 1)
        optimizer.zero_grad()
        peer.loss(batch).backward()
        optimizer.step()
        if number:  # the first step warms up
            spent += time.perf_counter() - started
            targets += int((batch[:, :-1] >= 0).sum()) if peer.every_position else len(batch)
        while len(lists) < len(due) and spent >= due[len(lists)] * job["seconds"]:
            lists.append(lists_of(peer, arrays["query_items"], arrays["query_offsets"], job))
        if spent >= job["seconds"]:
            return np.savez(folder / "out.npz", rate=targets / spent, lists=np.array(lists))


if __name__ == "__main__":
    main()
