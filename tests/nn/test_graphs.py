import pytest
import torch

from nextitem.nn.graphs import SessionGraphs, neighbour_weights, sharpened, symmetrically_normalised
from tests.models.equations import rows_of

a, b, c = 3, 1, 2


def by_node(matrix, slots):
    return matrix[0][slots][:, slots]


def test_a_b_a_b_a_c_by_hand():
    graphs, nodes = SessionGraphs.of(rows_of([[a, b, a, b, a, c]])), [0, 1, 5]
    assert by_node(graphs.outgoing, nodes).tolist() == [[0, 2, 1], [2, 0, 0], [0, 0, 0]]
    assert by_node(graphs.incoming, nodes).tolist() == [[0, 2, 0], [2, 0, 0], [1, 0, 0]]
    assert by_node(graphs.undirected, nodes).tolist() == [[0, 4, 1], [4, 0, 0], [1, 0, 0]]
    assert by_node(neighbour_weights(graphs.outgoing, None), nodes).tolist() == [[0, 0.5, 0.5], [1, 0, 0], [0, 0, 0]]
    assert neighbour_weights(graphs.outgoing, torch.zeros(1))[0, 0, nodes].tolist() == pytest.approx([0, 2 / 3, 1 / 3])

    # The degrees of A + I are 6, 5 and 2.
    s = symmetrically_normalised(graphs.undirected, graphs.identity)
    expected = [[1 / 6, 4 / 30**0.5, 1 / 12**0.5], [4 / 30**0.5, 1 / 5, 0], [1 / 12**0.5, 0, 1 / 2]]
    torch.testing.assert_close(by_node(s, nodes), torch.tensor(expected))
    torch.testing.assert_close(sharpened(s, graphs.identity, 1, 1).sum(2), s.sum(2))


def test_a_a_a_is_one_node_with_a_loop():
    graphs = SessionGraphs.of(rows_of([[a, a, a]]))
    for matrix in (graphs.outgoing, graphs.incoming, graphs.undirected):
        assert matrix[0].tolist() == [[2, 0, 0]] * 3
    assert symmetrically_normalised(graphs.undirected, graphs.identity)[0, :, 0].tolist() == pytest.approx([1] * 3)


def test_no_edge_joins_two_sessions_in_one_row():
    rows = rows_of([[a, b, c, c], [a, b], [b, a]])
    assert rows.items[1].tolist() == [a, b, b, a]
    assert SessionGraphs.of(rows).outgoing[1].nonzero().tolist() == [[0, 1], [2, 3]]
