from concurrent.futures import ThreadPoolExecutor

import pytest
from lark import Lark

from mdpc.language import spelling
from mdpc.language.syntax import grammar


def test_the_grammar_has_no_conflicts():
    text = (grammar.FOLDER / "mdp.lark").read_text(encoding="utf-8")
    assert Lark(text, parser="lalr", start=["file", "formula"], strict=True).rules


def test_no_rule_is_empty():
    assert all(rule.expansion for rule in grammar.lark_parser("mdp").rules)


def test_the_keywords_are_those_of_the_grammar():
    assert {word for word in grammar.spellings("mdp") if word.isidentifier()} == spelling.KEYWORDS


@pytest.fixture
def is_built(monkeypatch, tmp_path):
    """Loads a small grammar as a new process would, and says if it had to be built."""
    monkeypatch.setattr(grammar, "FOLDER", tmp_path)
    (tmp_path / "drn.lark").write_text('!model: "a"+')
    built, build = [], grammar.lark.Lark.__init__
    monkeypatch.setattr(
        grammar.lark.Lark, "__init__", lambda *given, **more: built.append(build(*given, **more))
    )

    def load(folder):
        monkeypatch.setenv("MDPC_CACHE", str(folder))
        before = len(built)
        parser = grammar.lark_parser.__wrapped__("drn")
        assert parser.parse("aa").children == ["a", "a"]
        return len(built) > before

    return load


def test_a_parser_is_built_once_for_each_text_of_its_grammar(is_built, tmp_path):
    cache = tmp_path / "new" / "cache"
    assert [is_built(cache) for _ in range(2)] == [True, False]
    (tmp_path / "drn.lark").write_text('!model: "a"+ "b"?')
    assert [is_built(cache) for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:100], lambda data: data[:99] + b"oops" + data[103:]],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_cache_is_built_again(is_built, tmp_path, damage):
    is_built(tmp_path / "cache")
    (stored,) = (tmp_path / "cache").iterdir()
    stored.write_bytes(damage(stored.read_bytes()))
    assert [is_built(tmp_path / "cache") for _ in range(2)] == [True, False]


def test_a_cache_that_cannot_be_written_is_done_without(is_built, tmp_path):
    (tmp_path / "file").touch()
    assert [is_built(tmp_path / "file" / "cache") for _ in range(2)] == [True, True]


def test_writers_at_once_leave_one_whole_file(is_built, tmp_path):
    cache = tmp_path / "cache"
    with ThreadPoolExecutor(8) as pool:
        assert any(list(pool.map(is_built, [cache] * 8)))
    assert len(list(cache.iterdir())) == 1
    assert not is_built(cache)
