import pytest

from promdif.flows.summary import print_table

LABEL = "[red]x[/blue]:smile:"


@pytest.mark.parametrize("is_terminal", ["0", "1"])
def test_a_label_is_neither_markup_nor_a_control_code(capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    print_table(["label", "n"], [[LABEL, 1], ["\x1b[2Jcleared", None]])
    output = capsys.readouterr().out
    assert LABEL in output and "\x1b[2J" not in output


def test_piped_rows_are_whole(capsys):
    sentence = "word " * 100 + "end"
    print_table(["sentence", "size"], [[sentence, 0.123456]])
    assert capsys.readouterr().out.splitlines()[1:] == [f"{sentence}  0.1235"]
