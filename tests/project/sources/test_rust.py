import pytest

from circuit_ls.project.sources.rust import read_rust

DERIVE = "#[derive(Debug, serde::Deserialize)]\n"


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ("struct A { a: u32, pub b: Map<String, Vec<(u8, u8)>>, pub(crate) c: std::path::PathBuf }", "a b c"),
        ("pub(super) struct A<'a, T: Clone> where T: Copy { r#in: &'a str, b: [T; 2], c: fn(x: u8) -> u8, }", "in b c"),
        ('struct A { #[serde(default, rename = "macro")] name: u8, #[serde(alias = "c")] b: u8 }', "macro b c"),
        ('struct A { #[serde(rename(serialize = "x", deserialize = "y"))] a: u8 }', "y"),
        ('struct A { #[serde(rename(serialize = "x"))] a: u8 }', "a"),
        ('#[serde(rename_all = "kebab-case")] struct A { two_words: u8 }', "two-words"),
        ('#[serde(rename = "B", rename_all = "camelCase")] struct A { two_words: u8 }', "twoWords"),
        ('struct A { #[serde(skip)] a: u8, #[serde(skip_serializing_if = "skip")] b: u8 }', "b"),
        ("struct A {\r\n /// old: u8, }\r\n a: u8, // gone: u8\r\n /* x: u8 /* } */ y: u8 */ b: u8\r\n}", "a b"),
        ('/// A "doc".\n#[allow(dead_code)]\nstruct A { #[doc = "x: }"] a: u8, #[serde(flatten)] rest: B }', "a"),
    ],
)
def test_the_keys_of_a_struct(source, keys):
    [struct] = read_rust(DERIVE + source).structs
    assert (struct.name, struct.keys) == ("A", set(keys.split()))


@pytest.mark.parametrize(
    "source",
    [
        "use serde::Deserialize;\nstruct A { a: u8 }",
        "#[derive(Serialize)] struct A { a: u8 }",
        f"{DERIVE}enum B {{ X }}\nstruct A {{ a: u8 }}",
        f"{DERIVE}struct B(u8);\nstruct A {{ a: u8 }}",
        f"#[cfg(test)]\nmod tests {{ {DERIVE}struct A {{ a: u8 }} }}",
        f'const TEXT: &str = r#"{DERIVE}struct A {{ a: u8 }}"#;',
    ],
)
def test_other_structs_do_not_count(source):
    assert read_rust(source).structs == ()


def test_each_item_lists_its_strings_outside_comments_and_tests():
    source = """
        fn name<'a>(x: &'a str) -> char { match x { "one" | r#"t"wo"# => '"', "http://three" => '\\'', _ => 'x' } }
        // "comment"
        enum Op { #[serde(rename = "four")] Four }
        #[test] fn refuses() { assert!(parse("typo").is_err()); }
        #[cfg(test)] use other::{a, b};
        const LAST: &str = "five";
    """
    assert read_rust(source).string_lists == ({"one", 't"wo', "http://three"}, {"four"}, {"five"})


def test_items_within_items_list_their_own_strings():
    source = """
        const A: &str = "a";
        impl<const N: usize> Named for &'static Mode<N> {
            pub const fn name(self) -> &'static str { const INNER: [&str; 2] = ["x", "y"]; pick(A, vec!["b"]) }
            fn other() { #[derive(Deserialize)] #[serde(deny_unknown_fields)] struct Local { a: u8 } "c" }
        }
        words! { D => "d" }
    """
    file = read_rust(source)
    assert file.string_lists == ({"a"}, {"a", "b"}, {"x", "y"}, {"c"}, {"d"})
    assert [(struct.name, struct.denies_unknown_fields) for struct in file.structs] == [("Local", True)]


def test_a_text_cut_short_anywhere_is_read():
    source = f'{DERIVE}#[serde(rename_all = "camelCase")] struct A {{ #[serde(rename = "b")] a: [u8; 2] /* x */ }}'
    assert [len(read_rust(source[:end]).structs) for end in range(len(source) + 1)][-1] == 1
