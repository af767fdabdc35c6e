import json

import pytest

from refq.cli.main import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder, and give its output, or its error if it should fail."""
    monkeypatch.chdir(tmp_path)

    def run(name, arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([name, *arguments.split()])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        if status:
            assert not printed.out
            return printed.err
        return json.loads(printed.out) if "--json" in arguments else printed.out

    return run
