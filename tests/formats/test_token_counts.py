import pytest

from circuit_ls.errors import UserError
from circuit_ls.formats.token_counts import parse_tokens


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("4096", 4096), (" 16K ", 16384), ("1.5k", 1536), ("0.3k", 307), ("16,384", 16384), ("1,048,576", 1 << 20)],
)
def test_a_count_is_read_as_people_write_it(text, tokens):
    assert parse_tokens(text) == tokens


@pytest.mark.parametrize(
    "text", ["", "0", "0.0001k", "1.5", "16.384", "1,5k", "1,32", "0,128", "1,024k", "-4", "999999k"]
)
def test_a_count_that_could_be_misread_is_refused(text):
    with pytest.raises(UserError, match="is no number of tokens"):
        parse_tokens(text)
