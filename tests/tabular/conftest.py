import jaxtyping
import pytest

from icl_dro.tabular.command.tables import Hints, new_rows, training_table
from icl_dro.tabular.read.sheets import Request, read_sheet


@pytest.fixture
def unchecked_shapes():
    """For tests of hundreds of fits, whose time the checks would double."""
    jaxtyping.config.update("jaxtyping_disable", True)
    yield
    jaxtyping.config.update("jaxtyping_disable", False)


@pytest.fixture(scope="session")
def reader(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("files"))


class Reader:
    """Reads text or a workbook as the command does, with y as the target."""

    def __init__(self, folder):
        self.folder = folder

    def table(self, content, sheet=None, **hints):
        found = read_sheet(Request(self._saved(content), ["y"], sheet=sheet))
        return training_table(found, "y", Hints(**hints))

    def new(self, content, table, **hints):
        found = read_sheet(Request(self._saved(content), list(table.x), new=True))
        return new_rows(found, table, Hints(**hints))

    def _saved(self, content):
        if isinstance(content, str):
            (path := self.folder / "table.csv").write_bytes(content.encode())
        else:
            content.save(path := self.folder / "book.xlsx")
        return path
