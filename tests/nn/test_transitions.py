from itertools import pairwise

import torch

from nextitem.nn.transitions import TransitionGraph
from tests.logs import data_of, random_sequences


def graph_of(sequences, items):
    graph = TransitionGraph(items)
    graph.count(sequences)
    return graph


def dense(graph, hidden=()):
    bounds = graph.firsts.tolist()
    counts = torch.tensor([sum(number not in hidden for number in range(*span)) for span in pairwise(bounds)])
    return torch.zeros(graph.items**2, dtype=torch.int64).index_add(0, graph.edges, counts).view(graph.items, -1)


def test_counts_by_hand_and_without_some_transitions():
    graph = graph_of(data_of([0, 1, 0, 1, 0, 2], [2, 2, 2]).sequences, 3)
    assert dense(graph).tolist() == [[1, 2, 1], [2, 1, 0], [0, 0, 3]]
    # 1 → 2 was never counted, and 2 → 2 only twice.
    hidden = graph.numbers_of(torch.tensor([0, 1, 2, 2, 2]), torch.tensor([1, 2, 2, 2, 2]))
    assert dense(graph, hidden).tolist() == [[1, 1, 1], [2, 1, 0], [0, 0, 1]]


def test_a_neighbourhood_gives_the_rows_of_the_whole_product_and_draws_give_them_on_average():
    torch.manual_seed(0)
    graph, features, nodes = graph_of(random_sequences(0, items=30), 30), torch.randn(30, 2), torch.tensor([7, 2, 19])
    hidden = graph.numbers_of(torch.arange(30).repeat(30), torch.arange(30).repeat_interleave(30) // 3)
    p = dense(graph, hidden) / dense(graph, hidden).sum(1, keepdim=True)
    expected = torch.stack([features, p @ features, p @ p @ features])[:, nodes]
    torch.testing.assert_close(torch.stack(graph.propagate(nodes, features.__getitem__, 2, hidden)), expected)
    drawn = torch.stack([graph.propagate(nodes, features.__getitem__, 1, hidden, draws=3)[1] for _ in range(400)])
    torch.testing.assert_close(drawn.mean(0), expected[1], atol=0.07, rtol=0)
