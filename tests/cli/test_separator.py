import pytest

from fasttok._cli import main


@pytest.mark.filterwarnings("default:the separator")
@pytest.mark.parametrize(("separator", "is_warned"), [("\\n", True), ("\n", False)])
def test_a_newline_that_the_shell_left_unexpanded_brings_a_warning(tmp_path, capsys, separator, is_warned):
    (tmp_path / "a.txt").write_text("a\nb")
    assert main(["count", str(tmp_path / "a.txt"), "-t", "bytes", "--separator", separator]) == 0
    assert ("backslash" in capsys.readouterr().err) == is_warned
