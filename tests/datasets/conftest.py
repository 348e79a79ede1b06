"""Readers open no images, so the trees here are made of empty files."""

import pytest
from openpyxl import Workbook


@pytest.fixture(scope="session")
def touch():
    def make(root, *names):
        for name in names:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()

    return make


@pytest.fixture(scope="session")
def workbook():
    def write(path, *sheets):
        book = Workbook(write_only=True)
        for rows in sheets:
            sheet = book.create_sheet()
            for row in rows:
                sheet.append(row)
        path.parent.mkdir(parents=True, exist_ok=True)
        book.save(path)
        return path

    return write


@pytest.fixture(scope="session")
def reported():
    """Return the messages of one kind of problem, by sample."""

    def of(corpus, kind):
        messages = {}
        for problem in corpus.problems:
            if problem.kind == kind:
                messages[problem.sample] = messages.get(problem.sample, "") + problem.message + "\n"
        return messages

    return of
