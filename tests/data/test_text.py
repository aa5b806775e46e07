import numpy as np

from nextitem.data.items import read_items
from nextitem.data.text import content_matrix, tokenise


def test_words_without_markup_or_punctuation():
    texts = ["<p>Men’s <b>ＲＥＤ</b> hat&nbsp;&amp; cap</p><p>4.5oz!</p><style>p {}</style>", "size < 5", "", None]
    assert tokenise(texts) == [["men's", "red", "hat", "cap", "4.5oz"], ["size", "5"], [], []]


def test_languages_without_spaces():
    chinese, japanese, thai = tokenise(["红色夏季衬衫", "東京のラーメン", "ภาษาไทย"])
    assert {"红色", "夏季"} <= set(chinese) and "ラーメン" in japanese and thai == ["ภาษา", "ไทย"]


def test_tf_idf():
    table = read_items({"item": [1, 2, 3], "title": ["red red hat", "Red", "?"], "tags": ["Sun Hats", None, None]})
    matrix, terms = content_matrix(table)
    rare, common = 1 + np.log(4 / 2), 1 + np.log(4 / 3)
    first = np.array([rare, rare, (1 + np.log(2)) * common])
    assert (terms, matrix.dtype) == (["#sun hats", "hat", "red"], np.float32)
    np.testing.assert_allclose(matrix.toarray(), [first / np.linalg.norm(first), [0, 0, 1], [0, 0, 0]], rtol=1e-6)


def test_a_table_with_no_words():
    matrix, terms = content_matrix(read_items({"item": [1], "vector": [[1.0]]}))
    assert (matrix.shape, terms) == ((1, 0), [])
